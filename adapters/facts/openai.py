"""OpenAI's models, on Responses and on Chat Completions."""

from dataclasses import replace

from toolcall.wire import Provider, StrictRules
from toolcall.wire.families import Family, Lineage, ModelFacts

from . import mistral
from .common import NO_REASONING, NO_SAMPLING, STRING_FORMATS, TEXT_ONLY, Facts, levels
from .sources import CONTEXT_SIZES, PROBES_AND_SIZES, PYDANTIC_AI, REPORTS
from .wires import ChatFacts, ResponsesFacts

CHAT_ADAPTER = "toolcall.adapters.openai_chat:ChatAdapter"
RESPONSES_ADAPTER = "toolcall.adapters.openai_responses:ResponsesAdapter"

# The part of OpenAI's strict mode that is assumed of Azure and of the compatible hosts.
COMPATIBLE_STRICT = StrictRules(
    keywords=frozenset(
        {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems", "pattern"}
    ),
    formats=STRING_FORMATS,
    all_required=True,
    recursion=True,
    budget=(("fields", 5000), ("depth", 10)),
)
STRICT = replace(COMPATIBLE_STRICT, keywords=COMPATIBLE_STRICT.keywords | {"minLength", "maxLength"})

# The id of an uploaded file. One that begins with "file_" is Anthropic's.
FILE_ID = "(?!file_).*"

# The open-weights models, which many hosts serve. Some of those take any reasoning level, so the levels are apart.
GPT_OSS = Family("gpt-oss", TEXT_ONLY | Facts(inline_refs=True, max_input_tokens=131_072), PROBES_AND_SIZES)
GPT_OSS_LEVELS = Family("gpt-oss", Facts(reasoning_levels=levels("low", "high")), "OpenAI's model card for gpt-oss")

_SOURCE = f"openai/types/shared/ in OpenAI's SDK; {PROBES_AND_SIZES}"
_ALIASES = "public model catalogues, which give Daybreak as another name for GPT-5.6"
_UNDESCRIBED = "OpenAI's SDK lists these without describing them, so they are taken to be like their generation"

# From GPT-5 on, 128,000 tokens of a context are kept for the output.
_SMALL = Facts(max_input_tokens=272_000)
_LARGE = Facts(max_input_tokens=922_000)
_CHAT_SIZED = Facts(max_input_tokens=128_000)

_REASONS_IF_ASKED = Facts(while_reasoning=NO_SAMPLING)
_REASONS = _REASONS_IF_ASKED | Facts(reasons_by_default=True)
_NONE_TO_XHIGH = Facts(reasoning_levels=("none", *levels("low", "xhigh")))
_LOW_TO_XHIGH = Facts(reasoning_levels=levels("low", "xhigh"))
_LOW_TO_HIGH = Facts(reasoning_levels=levels("low", "high"))
_PRO = _REASONS | Facts(reasoning_levels=levels("medium", "xhigh"))
_CANNOT_STOP = _LARGE | _REASONS | Facts(reasoning_levels=levels("low", "max"))
_CAN_STOP = _LARGE | _REASONS | Facts(reasoning_levels=("none", *levels("low", "max")))
_O_SERIES = _REASONS | _LOW_TO_HIGH | Facts(max_input_tokens=200_000)
_BEFORE_SCHEMAS = NO_REASONING | Facts(structured_output=False)

# A version from 5.7 on. A number of two digits is left out, as Azure writes GPT-3.5 as "gpt-35".
_NEWER = r"gpt-(5\.([7-9]|\d\d)|([6-9]|[12]\d)(\.\d+)?)(?!\d)"
# Whole words, as an Azure deployment is often named like "gpt-5-prod" or "gpt-5-chatbot".
_PRO_NAME = r"-pro(?![a-z])"
_CHAT_NAME = r"-chat(?![a-z])"

GPT = Lineage(
    prefix="^(ft:)?",
    families=[
        Family(r"gpt-(6-(sol|luna)|6\.1-terra|5\.6(?!\d))", _CAN_STOP, _SOURCE, heirs=rf"{_NEWER}-(luna|terra)"),
        Family(r"gpt-(6(\.[23])?-astra|6\.[12]-sol)", _CANNOT_STOP, _SOURCE, heirs=_NEWER),
        Family(r"gpt-6-(cyber|rosalind)", _CANNOT_STOP, _UNDESCRIBED),
        Family(r"gpt-daybreak", _CAN_STOP, _ALIASES),
        Family(r"gpt-rosalind", _CAN_STOP, _UNDESCRIBED),
        Family(rf"gpt-5\.[45]{_PRO_NAME}", _LARGE | _PRO, _SOURCE),
        Family(r"gpt-5\.5(?!\d)", _LARGE | _REASONS | _NONE_TO_XHIGH, _SOURCE),
        Family(r"gpt-5\.4-(mini|nano)", _SMALL | _REASONS_IF_ASKED | _NONE_TO_XHIGH, _SOURCE),
        Family(r"gpt-5\.4(?!\d)", _LARGE | _REASONS_IF_ASKED | _NONE_TO_XHIGH, _SOURCE),
        Family(rf"gpt-5\.[1-3]{_CHAT_NAME}", _CHAT_SIZED | _REASONS | Facts(reasoning_levels=("medium",)), _SOURCE),
        Family(rf"gpt-5\.2{_PRO_NAME}", _SMALL | _PRO, _SOURCE),
        Family(r"gpt-5\.3-codex", _SMALL | _REASONS | _NONE_TO_XHIGH, _SOURCE),
        Family(r"gpt-5\.(2-codex|1-codex-max)", _SMALL | _REASONS | _LOW_TO_XHIGH, _SOURCE),
        Family(r"gpt-5\.[23](?!\d)", _SMALL | _REASONS_IF_ASKED | _NONE_TO_XHIGH, _SOURCE),
        Family(r"gpt-5(\.1)?-codex", _SMALL | _REASONS | _LOW_TO_HIGH, _SOURCE),
        Family(
            r"gpt-5\.1(?!\d)",
            _SMALL | _REASONS_IF_ASKED | Facts(reasoning_levels=("none", *levels("low", "high"))),
            _SOURCE,
        ),
        Family(rf"gpt-5{_PRO_NAME}", _SMALL | _REASONS | Facts(reasoning_levels=("high",)), _SOURCE),
        Family(r"gpt-5-search", _SMALL | _REASONS | NO_REASONING, _SOURCE),
        Family(
            rf"gpt-5(?![.\d]|{_CHAT_NAME})",
            _SMALL | _REASONS | Facts(reasoning_levels=levels("minimal", "high")),
            _SOURCE,
        ),
        Family(r"o1-mini", _O_SERIES | _CHAT_SIZED | NO_REASONING | TEXT_ONLY, _SOURCE),
        Family(r"o1-preview", _O_SERIES | _CHAT_SIZED | NO_REASONING, _SOURCE),
        Family(r"o3-mini", _O_SERIES | TEXT_ONLY, _SOURCE),
        Family(r"o[134](?!\d)|codex-mini", _O_SERIES, _SOURCE, heirs=r"o\d"),
        Family(r"computer-use-preview", Facts(max_input_tokens=8192), CONTEXT_SIZES),
        Family(r"gpt-4\.?1", NO_REASONING | Facts(max_input_tokens=1_047_576), _SOURCE),
        Family(r"gpt-4o|gpt-4\.5|gpt-5-chat|gpt-audio|chatgpt", _CHAT_SIZED | NO_REASONING, _SOURCE),
        Family(r"gpt-4-(1106|0125)", _CHAT_SIZED | _BEFORE_SCHEMAS | TEXT_ONLY, _SOURCE),
        Family(r"gpt-4-(turbo|vision)", _CHAT_SIZED | _BEFORE_SCHEMAS, _SOURCE),
        Family(r"gpt-4-32k", _BEFORE_SCHEMAS | TEXT_ONLY | Facts(max_input_tokens=32_768), _SOURCE),
        Family(r"gpt-4(-\d{4}|$)", _BEFORE_SCHEMAS | TEXT_ONLY | Facts(max_input_tokens=8192), _SOURCE),
        Family(r"gpt-4-", _BEFORE_SCHEMAS, "an Azure deployment that is named after some GPT-4"),
        Family(r"gpt-3", _BEFORE_SCHEMAS | TEXT_ONLY | Facts(max_input_tokens=16_385), _SOURCE),
    ],
)


def _on_chat_completions(facts: Facts) -> Facts:
    """No model takes the level "max" on this wire."""
    if "reasoning_levels" not in facts:
        return facts
    return facts | Facts(reasoning_levels=[level for level in facts["reasoning_levels"] if level != "max"])


RESPONSES_MODELS: list[ModelFacts] = [
    GPT,
    Family(r"^(ft:)?(o\d|gpt-(?!oss))", Facts(wire=ResponsesFacts(encrypts=True)), "openai/types/responses/"),
    GPT_OSS,
]

CHAT_MODELS: list[ModelFacts] = [
    GPT.adapted(_on_chat_completions),
    # Reports disagree on GPT-5.1 to 5.6. They are sent `stop`, and one that refuses it says so.
    Family(
        rf"^(o3(?!-mini)|o[4-9]|gpt-5(?![.\d]|{_CHAT_NAME})|{_NEWER})",
        Facts(settings={"stop": None}),
        f"openai/types/chat/completion_create_params.py; {REPORTS}",
    ),
    GPT_OSS,
    mistral.ON_CHAT_COMPLETIONS,
]

# The models that take tools on Chat Completions only while they do not reason.
TOOLS_NEED_RESPONSES = Lineage(
    families=[
        Family(r"gpt-5\.5(?!\d)", Facts(wire=ChatFacts(no_tools_with_effort=True)), PYDANTIC_AI),
        Family(rf"gpt-5\.[46]|{_NEWER}", Facts(while_reasoning=Facts(wire=ChatFacts(no_tools=True))), PYDANTIC_AI),
    ],
)

# The hosts whose models write no calls in their text. `openai-chat:` with any other URL is a compatible server.
OWN_HOSTS = r"(.+\.)?(openai\.com|azure\.(com|us|cn)|azure-api\.net)"

CHAT_FACTS = Facts(
    text_tool_calls="off",
    max_tools=128,
    strict=STRICT,
    strict_turns=False,
    system_anywhere=True,
    media="image/(png|jpeg|gif|webp)|application/pdf|audio/(x-)?(wav|mpeg|mp3)",
    settings={"max_tokens": "max_completion_tokens"},
    wire=ChatFacts(file_ids=FILE_ID, custom_tools=True),
)

# From GPT-5.4 on. Azure is left out, as nothing shows that it takes the item.
_DEFERS_TOOLS = Family(
    rf"^(gpt-5\.[456](?!\d|-nano)|{_NEWER})",
    Facts(wire=ResponsesFacts(defers_tools=True)),
    "AdditionalTools in openai/types/responses/; OpenAI's guide to tool search",
)

RESPONSES_PROVIDER = Provider(
    "openai",
    RESPONSES_ADAPTER,
    base_url="https://api.openai.com/v1",
    base_url_env="OPENAI_BASE_URL",
    key_env=("OPENAI_API_KEY",),
    models=[*RESPONSES_MODELS, _DEFERS_TOOLS],
    bare_names=r"gpt-(?!oss)|o\d(-|$)|chatgpt|ft:gpt",
)

CHAT_PROVIDER = Provider(
    "openai-chat",
    CHAT_ADAPTER,
    base_url=RESPONSES_PROVIDER.base_url,
    base_url_env=RESPONSES_PROVIDER.base_url_env,
    key_env=RESPONSES_PROVIDER.key_env,
    facts=CHAT_FACTS,
    models=[*CHAT_MODELS, TOOLS_NEED_RESPONSES],
)
