"""Moonshot, a compatible host, and the families of Kimi."""

from toolcall.wire.families import Family, Lineage
from toolcall.wire.profile import NOTHING

from .common import NO_REASONING, NO_SAMPLING, TEXT_ONLY, Facts, levels
from .compatible import compatible_host
from .sources import PROBES_AND_SIZES
from .wires import ChatFacts

_SOURCE = f"Moonshot's guides to thinking models and reasoning effort; {PROBES_AND_SIZES}"

# These models fix their sampling, and want their reasoning back with each turn that has calls.
_THINKS = NO_SAMPLING | Facts(
    max_input_tokens=262_144,
    reasons_by_default=True,
    wire=ChatFacts(reasoning_required="reasoning_content"),
)
_CAN_STOP = _THINKS | Facts(
    settings={**NO_SAMPLING["settings"], "reasoning_effort": ""},
    reasoning_levels=("none", *levels("low", "high"), "max"),
    wire=ChatFacts(reasoning_required="reasoning_content", thinking_switch="beside_effort"),
)

KIMI = Lineage(
    families=[
        Family(
            r"kimi-k3(\.1)?(?![.\d])",
            _THINKS | Facts(max_input_tokens=1_048_576, reasoning_levels=("low", "high", "max")),
            _SOURCE,
            heirs=r"kimi-k([3-9]|\d\d)",
        ),
        Family(r"kimi-k2(\.7|-thinking)", _THINKS | NO_REASONING, _SOURCE, heirs=r"kimi-k2\."),
        Family(r"kimi-k2\.[56]", _CAN_STOP, _SOURCE),
        Family(r"kimi-k2-", NO_REASONING | TEXT_ONLY | Facts(max_input_tokens=131_072), _SOURCE),
        Family(r"moonshot-v1", NO_REASONING, _SOURCE),
    ],
)

PROVIDER = compatible_host(
    "moonshot",
    "https://api.moonshot.ai/v1",
    facts=Facts(
        max_tools=128,
        tool_choices=("none",),
        parallel_switch=False,
        strict=None,
        structured_output=False,
        media_urls=NOTHING,
    ),
    models=[KIMI],
    aliases=("moonshotai",),
    bare_names="kimi-[^:/]*$",
)
