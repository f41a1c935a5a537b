"""Z.ai, a compatible host, and the families of GLM."""

from toolcall.wire.families import Family, Lineage

from .common import NO_REASONING, TEXT_ONLY, Facts
from .compatible import compatible_host
from .sources import PROBES_AND_SIZES
from .wires import ChatFacts

_SOURCE = f"api_resource/chat/completions.py in Z.ai's SDK; {PROBES_AND_SIZES}"

# It writes an argument as a string if the argument's schema is a reference.
_ALWAYS_THINKS = Facts(max_input_tokens=1_000_000, reasoning_levels=("low", "high", "max"), inline_refs=True)
_SWITCHED = Facts(settings={"reasoning_effort": ""}, wire=ChatFacts(thinking_switch="beside_effort"))
_ON_OR_OFF = _SWITCHED | Facts(reasoning_levels=("none", "high"), wire=ChatFacts(thinking_switch="alone"))

GLM = Lineage(
    families=[
        Family(r"glm-5\.3-flash", _ALWAYS_THINKS, _SOURCE),
        Family(r"glm-5\.3(?!\d)", _ALWAYS_THINKS | TEXT_ONLY, _SOURCE),
        Family(r"glm-5\.4(?!\d)", _ALWAYS_THINKS, f"{_SOURCE}; its levels are assumed", heirs=r"glm-(5\.|[6-9])"),
        Family(r"glm-5\.2(?!\d)", _SWITCHED | TEXT_ONLY | Facts(max_input_tokens=1_000_000), _SOURCE),
        Family(r"glm-4\.5v", _ON_OR_OFF, _SOURCE),
        Family(r"glm-(4\.6|5)v", _ON_OR_OFF | Facts(max_input_tokens=128_000), _SOURCE),
        Family(r"glm-(4\.[67]|5(\.1)?)(?![.\d])", _ON_OR_OFF | TEXT_ONLY | Facts(max_input_tokens=200_000), _SOURCE),
        Family(r"glm-4\.5", _ON_OR_OFF | TEXT_ONLY | Facts(max_input_tokens=128_000), _SOURCE),
        Family(r"glm-4-", NO_REASONING | TEXT_ONLY, _SOURCE),
    ],
)

PROVIDER = compatible_host(
    "zai",
    "https://api.z.ai/api/paas/v4",
    facts=Facts(
        max_tools=128,
        tool_choices=(),
        parallel_switch=False,
        strict=None,
        structured_output=False,
        wire=ChatFacts(stream_options=False),
    ),
    models=[GLM],
    aliases=("z.ai",),
    bare_names="glm-[^:/]*$",
)
