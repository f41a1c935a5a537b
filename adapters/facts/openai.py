"""OpenAI's models: on Responses, on Chat Completions and on Azure."""

from dataclasses import replace

from toolcall.wire import Provider, StrictRules

from . import mistral
from .common import NO_REASONING, NO_SAMPLING, STRING_FORMATS, TEXT_ONLY, Facts, Family
from .wires import ChatFacts, ResponsesFacts

CHAT_ADAPTER = "toolcall.adapters.openai_chat:ChatAdapter"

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

# The open-weights models, which many hosts serve.
GPT_OSS: Family = ("gpt-oss", TEXT_ONLY | Facts(inline_refs=True, max_input_tokens=131_072))

_MODELS: list[Family] = [
    (r"^(gpt-4o|gpt-4-turbo|chatgpt)", Facts(max_input_tokens=128_000)),
    (r"^gpt-4\.1", Facts(max_input_tokens=1_047_576)),
    (r"^gpt-(3|4$|4-)", Facts(structured_output=False)),
    (r"^(o\d|gpt-[5-9])", Facts(while_reasoning=NO_SAMPLING, max_input_tokens=272_000)),
    (r"^(ft:)?(o\d|gpt-\d)", Facts(wire=ResponsesFacts(encrypts=True))),
    (r"^(ft:)?(gpt-[34]|chatgpt)", NO_REASONING),
    (r"^(gpt-3|gpt-4(-\d{4}|-32k|$)|o[13]-mini)", TEXT_ONLY),
    (r"^o\d", Facts(max_input_tokens=200_000)),
    (r"^(o\d|gpt-5(?!\.|-chat)|gpt-5\.([6-9]|\d-(codex|pro))|gpt-[6-9])", Facts(reasons_by_default=True)),
    GPT_OSS,
]

_NO_TOOLS = Facts(wire=ChatFacts(no_tools=True))
_CHAT_MODELS: list[Family] = [
    *_MODELS,
    (r"^(gpt-5\.[4-9]|gpt-[6-9])", Facts(while_reasoning=NO_SAMPLING | _NO_TOOLS)),
    mistral.ON_CHAT_COMPLETIONS,
]
_CHAT_FACTS = Facts(
    max_tools=128,
    strict=STRICT,
    strict_turns=False,
    system_anywhere=True,
    media="image/(png|jpeg|gif|webp)|application/pdf|audio/(x-)?(wav|mpeg|mp3)",
    settings={"max_tokens": "max_completion_tokens"},
    wire=ChatFacts(file_ids=FILE_ID),
)

RESPONSES_PROVIDER = Provider(
    "openai",
    "toolcall.adapters.openai_responses:ResponsesAdapter",
    base_url="https://api.openai.com/v1",
    base_url_env="OPENAI_BASE_URL",
    key_env=("OPENAI_API_KEY",),
    models=_MODELS,
    bare_names=r"gpt-(?!oss)|o\d(-|$)|chatgpt|ft:gpt",
)

CHAT_PROVIDER = Provider(
    "openai-chat",
    CHAT_ADAPTER,
    base_url=RESPONSES_PROVIDER.base_url,
    base_url_env=RESPONSES_PROVIDER.base_url_env,
    key_env=RESPONSES_PROVIDER.key_env,
    facts=_CHAT_FACTS,
    models=_CHAT_MODELS,
)

AZURE_PROVIDER = Provider(
    "azure",
    CHAT_ADAPTER,
    "toolcall.adapters.transports.openai:AzureTransport",
    base_url_env="AZURE_OPENAI_ENDPOINT",
    key_env=("AZURE_OPENAI_API_KEY",),
    facts=_CHAT_FACTS | Facts(strict=COMPATIBLE_STRICT),
    models=_CHAT_MODELS,
    aliases=("azure_openai",),
)
