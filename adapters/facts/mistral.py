"""Mistral's API, and the rules that its models keep on other hosts."""

from toolcall.wire import Provider, StrictRules
from toolcall.wire.families import Family, Lineage

from .common import NO_REASONING, TEXT_ONLY, Facts, levels, sized
from .sources import PROBES_AND_SIZES
from .wires import ChatFacts

# Its keywords are not documented, so none is counted on.
STRICT = StrictRules(all_required=True)

CALL_ID = "[A-Za-z0-9]{9}"

# Through `openai-chat:`, Mistral's own API is one more compatible host.
ON_CHAT_COMPLETIONS = Family(
    r"^((open-)?mi[sx]tral|ministral|magistral|codestral|devstral|pixtral)",
    Facts(
        call_id=CALL_ID,
        strict_turns=True,
        system_anywhere=False,
        user_after_results=False,
        settings={"max_tokens": "max_tokens", "seed": "random_seed"},
        wire=ChatFacts(stream_options=False),
    ),
    "mistral-common's validator; mistralai/client/models/chatcompletionrequest.py in Mistral's SDK",
)

_SOURCE = f"Mistral's guide to reasoning; {PROBES_AND_SIZES}"

_LARGE_CONTEXT = Facts(max_input_tokens=262_144)
_GLM = Facts(max_input_tokens=1_000_000, reasoning_levels=("low", "high", "max"))

# A name has a version, or a date as year and month.
MISTRAL = Lineage(
    families=[
        Family(
            r"mistral-large-(latest|4(?!\d))",
            Facts(max_input_tokens=1_048_576, reasoning_levels=levels("low", "high")),
            _SOURCE,
            heirs="mistral-large-",
        ),
        Family(
            r"(mistral|magistral)-(medium|small)-latest|mistral-medium(-3([.-]5)?|-2604)?$|mistral-small-2603",
            _LARGE_CONTEXT | Facts(reasoning_levels=("none", "high")),
            _SOURCE,
            heirs="mistral-(medium|small)-",
        ),
        sized(r"mistral-5-", 1_000_000, heirs=r"mistral-\d+-"),
        Family(r"zai-glm-(5|5-3|latest)$|glm-5-latest", _GLM | TEXT_ONLY, _SOURCE),
        Family(r"zai-glm-5-3-flash", _GLM, _SOURCE, heirs="zai-glm-"),
        Family(r"deepseek-v4", Facts(reasoning_levels=("none", "low", *levels("high", "max"))), _SOURCE),
        Family(r"(mistral-large|devstral|ministral-(8|14)b)-2512", _LARGE_CONTEXT | NO_REASONING, _SOURCE),
        Family(r"codestral|mistral-code", NO_REASONING | TEXT_ONLY | Facts(max_input_tokens=256_000), _SOURCE),
        Family(r"voxtral", NO_REASONING | TEXT_ONLY | Facts(max_input_tokens=32_768), _SOURCE),
        Family(r"mistral-[a-z]+-2[345]\d\d|open-mi[sx]tral|ministral|devstral|pixtral", NO_REASONING, _SOURCE),
    ],
)

PROVIDER = Provider(
    "mistral",
    "toolcall.adapters.mistral:MistralAdapter",
    "toolcall.adapters.transports.mistral:MistralTransport",
    base_url="https://api.mistral.ai",
    key_env=("MISTRAL_API_KEY",),
    facts=Facts(max_input_tokens=128_000),
    models=[MISTRAL],
    aliases=("mistralai",),
    bare_names="(open-)?mi[sx]tral-|ministral|magistral|codestral|devstral|pixtral",
)
