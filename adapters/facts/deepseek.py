"""DeepSeek's own API, a compatible host."""

from toolcall.wire.families import Family, Lineage
from toolcall.wire.profile import NOTHING

from .common import NEVER_FORCED, Facts, sized
from .compatible import compatible_host
from .sources import PYDANTIC_AI
from .wires import ChatFacts

DEEPSEEK = Lineage(
    families=[
        sized(r"deepseek-(v4|flash)", 1_000_000, heirs=r"deepseek-v[5-9]"),
        sized(r"deepseek-v3\.[12]", 128_000),
    ],
)

PROVIDER = compatible_host(
    "deepseek",
    "https://api.deepseek.com",
    facts=Facts(
        media=NOTHING,
        max_tools=128,
        strict=None,
        parallel_switch=False,
        structured_output=False,
        reasons_by_default=True,
        while_reasoning=NEVER_FORCED,
        wire=ChatFacts(reasoning_required="reasoning_content"),
    ),
    models=[DEEPSEEK, Family("deepseek-chat", Facts(reasons_by_default=False), PYDANTIC_AI)],
    bare_names="deepseek-[^:/]*$",
)
