"""DeepSeek's own API, a compatible host."""

from toolcall.wire.profile import NOTHING

from .common import NEVER_FORCED, Facts
from .compatible import compatible_host
from .wires import ChatFacts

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
    models=[("deepseek-chat", Facts(reasons_by_default=False))],
    bare_names="deepseek-[^:/]*$",
)
