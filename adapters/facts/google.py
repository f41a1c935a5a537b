"""Google's Gemini models, on the Gemini API and on Vertex AI."""

from toolcall.wire import Provider, StrictRules
from toolcall.wire.profile import NOTHING
from toolcall.wire.reasoning import LEVELS

from .common import NO_REASONING, Facts, Family
from .wires import GeminiFacts

STRICT = StrictRules(
    keywords=frozenset({"minimum", "maximum", "minItems", "maxItems"}),
    formats=frozenset({"date-time", "date", "time"}),
    whole_request=True,
)

_ADAPTER = "toolcall.adapters.gemini:GeminiAdapter"

_BEFORE_GEMINI_3 = Facts(
    reasoning_levels=LEVELS,
    result_media=NOTHING,
    structured_output_with_tools=False,
    wire=GeminiFacts(signatures=False, thinking_budget=True, mixes_tools=False),
)
_MODELS: list[Family] = [
    (r"gemini-[12]", _BEFORE_GEMINI_3),
    (r"gemini-(1|2\.0)", NO_REASONING),
]

GEMINI_PROVIDER = Provider(
    "gemini",
    _ADAPTER,
    "toolcall.adapters.transports.google:GeminiTransport",
    base_url="https://generativelanguage.googleapis.com",
    base_url_env="GOOGLE_GEMINI_BASE_URL",
    key_env=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    models=_MODELS,
    aliases=("google_genai",),
    bare_names="gemini-",
)

VERTEX_PROVIDER = Provider(
    "vertex",
    _ADAPTER,
    "toolcall.adapters.transports.google:VertexTransport",
    base_url_env="GOOGLE_VERTEX_BASE_URL",
    needs_key=False,
    models=[
        (r"gemini-[3-9]", Facts(wire=GeminiFacts(stream_arguments=True))),
        *_MODELS,
    ],
    aliases=("google_vertexai",),
)
