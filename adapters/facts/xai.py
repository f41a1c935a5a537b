"""xAI, a compatible host, and the families of Grok."""

from toolcall.wire.families import Family, Lineage

from .common import NO_REASONING, NO_STOP, Facts, levels
from .compatible import compatible_host
from .sources import PROBES_AND_SIZES, REPORTS

_SOURCE = f"xAI's guide to reasoning; {PROBES_AND_SIZES}"

_ALWAYS_REASONS = NO_STOP | Facts(max_input_tokens=500_000, reasoning_levels=levels("low", "high"))
_CAN_STOP = NO_STOP | Facts(max_input_tokens=1_000_000, reasoning_levels=("none", *levels("low", "high")))

GROK = Lineage(
    families=[
        Family(
            r"grok-4\.7(?!\d)",
            _ALWAYS_REASONS | Facts(reasoning_levels=levels("low", "xhigh")),
            _SOURCE,
            heirs=r"grok-(4\.|[5-9]|\d\d)",
        ),
        Family(r"grok-(4\.[56](?!\d)|build-latest)", _ALWAYS_REASONS, _SOURCE),
        Family(r"grok-latest", _CAN_STOP | Facts(max_input_tokens=500_000), _SOURCE),
        Family(r"grok-4\.20.*non-reasoning", NO_REASONING | Facts(max_input_tokens=1_000_000), _SOURCE),
        Family(r"grok-4\.20.*multi-agent", NO_STOP | Facts(max_input_tokens=1_000_000), _SOURCE),
        Family(r"grok-4\.20", NO_STOP | NO_REASONING | Facts(max_input_tokens=1_000_000), _SOURCE),
        Family(
            r"grok-3-mini",
            NO_STOP | Facts(max_input_tokens=131_072, reasoning_levels=("none", "low", "high")),
            _SOURCE,
        ),
        # xAI answers the retired names with Grok 4.3.
        Family(r"grok-(4\.3(?!\d)|[34](?![.\d]))", _CAN_STOP, _SOURCE),
        Family(r"grok-(build|code)", NO_STOP | NO_REASONING | Facts(max_input_tokens=256_000), _SOURCE),
    ],
)

RESERVED_NAME = Family("grok", Facts(tool_name="(?!tool_search$)[A-Za-z0-9_-]{1,64}"), REPORTS)

PROVIDER = compatible_host(
    "xai",
    "https://api.x.ai/v1",
    facts=Facts(media="image/(jpeg|png|webp|x-icon|vnd.microsoft.icon)"),
    models=[GROK, RESERVED_NAME],
    bare_names="grok-",
)
