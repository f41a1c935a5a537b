"""What providers say when they refuse a request, and what each saying is about.

Each wording was found in a recorded error or quoted in public code or reports, and its comment names who is said to
use it. One marked "unconfirmed" was found only in other projects' tests, or not at all. None was tried live.

A pattern is searched for in the error's message, without regard to case, after quotation marks and backslashes have
been taken out. Add only wordings that say the model lacks something. One that says a value is wrong must reach the
caller.
"""

from enum import Enum, auto

from ..profile import NOTHING
from ..reasoning import LEVELS
from .lessons import Lesson, NewFacts, Reach, WithoutChoices, WithoutLevel, WithoutMedia


class Topic(Enum):
    """What a wording is about, where the lesson depends on the request or on a group of the pattern."""

    FIELD = auto()  # The field of the request that the group `field` names.
    LEVEL = auto()  # The reasoning level that was sent. The group `level` may name it.
    CHOICE = auto()  # The tool choice that was sent.
    MIME_TYPE = auto()  # The type of attachment that the group `mime_type` names.


Meaning = Topic | Lesson

NO_REASONING = NewFacts(refused="reasoning_effort", facts={"settings": {"reasoning_effort": None}})
ALWAYS_REASONS = WithoutLevel(refused="reasoning_effort='none'", level="none")
NO_BUDGET = NewFacts(refused="a budget for thinking", facts={"wire": {"thinking_budget": False}})
ONLY_A_BUDGET = NewFacts(refused="thinking without a budget", facts={"wire": {"thinking_budget": True}})
NO_STREAM_OPTIONS = NewFacts(refused="stream_options", facts={"wire": {"stream_options": False}})
NOT_BOTH_SAMPLERS = NewFacts(refused="top_p beside temperature", facts={"excluded_by": {"top_p": "temperature"}})

NO_FORCING = WithoutChoices(refused="a forced tool choice", choices=("any", "named"))
NO_PARALLEL_SWITCH = NewFacts(refused="parallel_tool_calls", facts={"parallel_switch": False})
NO_STRICT_TOOLS = NewFacts(refused="strict tools", facts={"strict_tools": False})
NO_DEFERRED_TOOLS = NewFacts(refused="deferred tools", facts={"wire": {"defers_tools": False}})
NO_OUTPUT_SCHEMA = NewFacts(refused="a schema for the answer", facts={"structured_output": False})
NO_OUTPUT_SCHEMA_WITH_TOOLS = NewFacts(
    refused="a schema for the answer beside tools", facts={"structured_output_with_tools": False}
)
# These two say nothing about other schemas.
THESE_TOOLS_NOT_STRICT = NewFacts(
    refused="these tools in strict mode", facts={"strict_tools": False}, reach=Reach.THIS_CALL
)
THIS_ANSWER_NOT_STRICT = NewFacts(refused="this schema in strict mode", facts={"strict": None}, reach=Reach.THIS_CALL)

NO_SYSTEM_ROLE = NewFacts(refused="the system role", facts={"system_role": False})
SYSTEM_ONLY_FIRST = NewFacts(refused="a system message in mid-conversation", facts={"system_anywhere": False})
TURNS_ALTERNATE = NewFacts(
    refused="turns that do not alternate", facts={"strict_turns": True, "system_anywhere": False}
)
NO_USER_AFTER_RESULTS = NewFacts(refused="a user turn after tool results", facts={"user_after_results": False})

NO_IMAGES = WithoutMedia(refused="images", pattern="image/.*")
NO_AUDIO = WithoutMedia(refused="audio", pattern="audio/.*")
NO_VIDEO = WithoutMedia(refused="video", pattern="video/.*")
NO_DOCUMENTS = WithoutMedia(refused="documents", pattern="(?:application|text)/.*")
ONLY_IMAGES = WithoutMedia(refused="attachments other than images", pattern="(?!image/).*")
NO_MEDIA_IN_RESULTS = NewFacts(refused="an attachment inside a tool result", facts={"result_media": NOTHING})
NO_MEDIA_URLS = NewFacts(refused="an attachment given by URL", facts={"media_urls": NOTHING})

_FIELD = r"(?<![\w.\[\]])(?P<field>[a-z][\w.\[\]]*(?<!\.))"
_LEVEL = rf"(?<![a-z])(?P<level>{'|'.join(LEVELS)})\b"
_EFFORT = r"(?:reasoning[_. ]?effort|output_config\.effort|effort level|thinking[_ ]?level)"
_LACKS = r"(?:does not|doesnt|do not) support"

# Each pattern, with what it may mean. The first meaning that changes the request is tried.
WORDINGS: tuple[tuple[str, *tuple[Meaning, ...]], ...] = (
    # Reasoning levels.
    (rf"{_EFFORT} {_LACKS} {_LEVEL}", Topic.LEVEL),  # OpenAI Chat Completions
    (rf"(?:unsupported|invalid) value:? {_LEVEL}", Topic.LEVEL),  # OpenAI Responses
    (rf"{_LACKS} {_EFFORT} {_LEVEL}", Topic.LEVEL),  # Anthropic
    (rf"{_EFFORT}[ =]{_LEVEL} is not supported", Topic.LEVEL),  # Gemini, Mistral
    (rf"thinking level is unsupported: thinking_level_{_LEVEL}", Topic.LEVEL),  # Vertex AI
    (rf"{_EFFORT}(?: must be one of|: input should be)", Topic.LEVEL),  # Groq, Cerebras
    (rf"{_EFFORT}[\])], ?msg: ?input should be", Topic.LEVEL),  # vLLM and other Pydantic servers
    (r"thinking\.type\.disabled is not supported|to turn thinking off on this model", ALWAYS_REASONS),  # Anthropic
    (r"only works in thinking mode|reasoning is mandatory", ALWAYS_REASONS),  # Gemini, OpenRouter
    # How reasoning is asked for.
    (r"thinking\.type\.enabled is not supported", NO_BUDGET),  # Anthropic
    (r"adaptive thinking is not supported", ONLY_A_BUDGET),  # Anthropic
    (r"adaptive is not supported", ONLY_A_BUDGET),  # Unconfirmed
    (r"thinking[_ ]level is not supported", ONLY_A_BUDGET),  # Gemini
    (rf"{_LACKS} thinking\b", NO_REASONING),  # Ollama
    # Tool choices.
    (r"tool_choice: type tool and any are not supported|when tool_choice forces tool use", NO_FORCING),  # Anthropic
    (r"tool_choice \(required/named\) is not supported", NO_FORCING),  # A compatible host
    (r"supported tool_choice values are auto and none", NO_FORCING),  # Compatible servers
    (rf"{_LACKS} this tool_choice", Topic.CHOICE),  # DeepSeek
    (r"tool_choice \w+ is incompatible with", Topic.CHOICE),  # Moonshot
    (r"tool_choice \w+ is not supported", Topic.CHOICE),  # Unconfirmed
    (rf"tool_choice parameter {_LACKS} being set to required or object", NO_FORCING),  # Alibaba
    (r"invalid tool_choice type: object", Topic.CHOICE),  # LM Studio
    (r"tool_choice must either be a named tool", Topic.CHOICE),  # vLLM
    (r"no endpoints found that support the provided tool_choice", Topic.CHOICE),  # OpenRouter
    # Strict mode, and the answer's schema.
    (rf"{_LACKS} strict\b", NO_STRICT_TOOLS),  # Anthropic
    (r"grammar is too large|schema is too complex", THESE_TOOLS_NOT_STRICT, THIS_ANSWER_NOT_STRICT),  # Anthropic
    (r"invalid schema for function", THESE_TOOLS_NOT_STRICT),  # OpenAI
    (r"of type json_schema is not supported", NO_OUTPUT_SCHEMA),  # OpenAI
    (rf"{_LACKS} response format|response_format type is unavailable", NO_OUTPUT_SCHEMA),  # Groq, DeepSeek
    (rf"{_LACKS} output format", NO_OUTPUT_SCHEMA),  # Unconfirmed
    (r"function calling with a response mime type", NO_OUTPUT_SCHEMA_WITH_TOOLS),  # Gemini
    (r"json mode cannot be combined with tool", NO_OUTPUT_SCHEMA_WITH_TOOLS),  # Groq
    # Deferred tools.
    (rf"input tag tool_reference found|{_LACKS} tool_reference", NO_DEFERRED_TOOLS),  # Claude's gateways, Anthropic
    # Roles.
    (rf"role {_LACKS} (?:system|developer)", NO_SYSTEM_ROLE),  # OpenAI
    (r"developer instruction is not enabled", NO_SYSTEM_ROLE),  # Gemini
    (rf"{_LACKS} system messages|system role (?:is )?not supported", NO_SYSTEM_ROLE),  # Bedrock, Gemma's template
    (r"system message must be at the beginning|unexpected role system after", SYSTEM_ONLY_FIRST),  # Qwen's, Mistral
    (r"roles must alternate|expected last role user or tool", TURNS_ALTERNATE),  # Many chat templates, Mistral
    (r"unexpected role user after role tool", NO_USER_AFTER_RESULTS),  # Mistral
    # Attachments.
    (r"unsupported mime type:? (?P<mime_type>\w+/[\w.+-]*\w)", Topic.MIME_TYPE),  # OpenAI Responses, Gemini
    (r"expected to be either text or image_url type", ONLY_IMAGES),  # OpenAI Chat Completions
    (r"url sources are not supported|image urls are not currently supported", NO_MEDIA_URLS),  # Claude's hosts, Ollama
    (r"output of tool call should be input text", NO_MEDIA_IN_RESULTS),  # llama.cpp on Responses
    (rf"{_LACKS} the image field", NO_MEDIA_IN_RESULTS, NO_IMAGES),  # Bedrock
    (r"image_url is only supported by certain models|unknown variant image_url", NO_IMAGES),  # OpenAI, DeepSeek
    (rf"{_LACKS} (?:image input|images[.,]|the image content block)", NO_IMAGES),  # Ollama, LM Studio, Bedrock
    (r"image input (?:is not supported|modality is not enabled)", NO_IMAGES),  # llama.cpp, Gemini
    (r"no endpoints found that support image input|is not a multimodal model", NO_IMAGES),  # OpenRouter, vLLM
    (r"audio input (?:is not supported|modality is not enabled)", NO_AUDIO),  # llama.cpp, Gemini
    (r"no endpoints found that support input audio|unknown variant input_audio", NO_AUDIO),  # OpenRouter, DeepSeek
    (rf"{_LACKS} the video content block", NO_VIDEO),  # Bedrock
    (rf"{_LACKS} the audio content block", NO_AUDIO),  # Bedrock, unconfirmed
    (rf"{_LACKS} documents", NO_DOCUMENTS),  # Bedrock
    (rf"{_LACKS} the document content block", NO_DOCUMENTS),  # Bedrock, unconfirmed
    (r"unknown variant file, expected (?:one of )?(?:text|image_url)", NO_DOCUMENTS),  # DeepSeek
    # OpenAI's `code` and `param`, which `failure` puts into words.
    (rf"unsupported value: {_EFFORT}", Topic.LEVEL),
    (r"unsupported value: tool_choice", Topic.CHOICE),
    (r"unsupported value: (?P<field>temperature|top_p)", Topic.FIELD),
    # Any field, by its name. These come last, as they say the least.
    (r"temperature and top_p cannot both be specified", NOT_BOTH_SAMPLERS),  # Claude on Bedrock
    (rf"(?:unsupported|unknown) parameter: {_FIELD}", Topic.FIELD),  # OpenAI
    (rf"unrecognized request arguments? supplied: {_FIELD}", Topic.FIELD),  # Azure
    (rf"{_FIELD} {_LACKS} [\d.]+ with this model", Topic.FIELD),  # OpenAI
    (rf"invalid {_FIELD}: only [\d.]+ is allowed", Topic.FIELD),  # Moonshot
    (rf"{_FIELD} may only be set to 1 when thinking", Topic.FIELD),  # Anthropic
    (rf"{_FIELD} is (?:not supported|not enabled|deprecated) (?:with|for|on|by) this model", Topic.FIELD),  # Many
    (rf"{_LACKS} the {_FIELD} (?:field|parameter)", Topic.FIELD),  # Bedrock, Anthropic
    (rf"(?:argument not supported on this model:|{_LACKS} parameter) {_FIELD}", Topic.FIELD),  # xAI
    (rf"property {_FIELD} is unsupported", Topic.FIELD),  # Groq, Cerebras
    (rf"unknown name {_FIELD}(?: at \S+)?: cannot find field", Topic.FIELD),  # Google
    (rf"{_FIELD}: extra inputs are not permitted", Topic.FIELD),  # Anthropic
    (r"extra_forbidden, ?loc: ?[\[(]body, ?(?P<field>[\w, ]+)", Topic.FIELD),  # Mistral, Pydantic servers
)

# What it means when a field that is not one of the common settings is refused. The patterns must match all of its
# name, in lower case and without underscores.
FIELDS: tuple[tuple[str, Meaning], ...] = (
    (r"reasoning|thinking|(generationconfig\.)?thinkingconfig|(reasoning\.?|outputconfig\.)?effort", NO_REASONING),
    (r"(toolconfig\.)?toolchoice(\.(any|tool))?", Topic.CHOICE),
    (r"paralleltoolcalls|(toolchoice\.(\w+\.)?)?disableparalleltooluse", NO_PARALLEL_SWITCH),
    (r"((toolconfig\.)?tools\.(\w+\.)*)?strict", NO_STRICT_TOOLS),
    (r"(tools\.(\w+\.)*)?deferloading", NO_DEFERRED_TOOLS),
    (r"responseformat|text\.format|outputconfig(\.(text)?format)?", NO_OUTPUT_SCHEMA),
    (r"streamoptions(\.includeusage)?", NO_STREAM_OPTIONS),
)

# Where a provider names the field to use in place of the refused one.
REPLACEMENT = r"\buse (?P<field>[a-z]\w*) instead"
# The names that are tried, in this order, before a limit on the reply's length is given up.
TOKEN_LIMIT_FIELDS = ("max_completion_tokens", "max_tokens")
# A list of the reasoning levels that a model takes.
OFFERED_LEVELS = r"(?:supported (?:values|levels)|must be one of|input should be)(?P<levels>.*?)(?:\. |, ?input:|$)"
