"""Google's Gemini models, on the Gemini API and on Vertex AI."""

from toolcall.wire import Provider, StrictRules
from toolcall.wire.families import Family, Lineage
from toolcall.wire.profile import NOTHING
from toolcall.wire.reasoning import LEVELS

from .common import NO_REASONING, Facts, levels
from .sources import PROBES_AND_SIZES
from .wires import GeminiFacts

STRICT = StrictRules(
    keywords=frozenset({"minimum", "maximum", "minItems", "maxItems"}),
    formats=frozenset({"date-time", "date", "time"}),
    whole_request=True,
)

_ADAPTER = "toolcall.adapters.gemini:GeminiAdapter"

_SOURCE = f"the tables in Google's guide to thinking; {PROBES_AND_SIZES}"

_MILLION = Facts(max_input_tokens=1_048_576)
_BEFORE_GEMINI_3 = _MILLION | Facts(
    reasoning_levels=LEVELS,
    result_media=NOTHING,
    structured_output_with_tools=False,
    wire=GeminiFacts(signatures=False, thinking_budget=True, mixes_tools=False),
)
_MINIMAL_TO_HIGH = _MILLION | Facts(reasoning_levels=levels("minimal", "high"))
_LOW_TO_HIGH = _MILLION | Facts(reasoning_levels=levels("low", "high"))
_MINIMAL_OR_HIGH = Facts(reasoning_levels=("minimal", "high"))
_WITHOUT_LOW = Facts(reasoning_levels=("minimal", "medium", "high"))

# An unknown model inherits no "xhigh" and no "minimal", as only some of the newest take them.
GEMINI = Lineage(
    prefix="",
    families=[
        Family(r"lyria|gemini-.*(tts|transcribe|omni)", Facts(max_input_tokens=None), "These are not chat models"),
        Family(r"gemini-helium", _MILLION | Facts(reasoning_levels=levels("minimal", "xhigh")), _SOURCE),
        Family(r"gemini-4-(hydrogen|neon)", _MILLION | Facts(reasoning_levels=levels("low", "xhigh")), _SOURCE),
        Family(r"gemini-3\.1-flash-lite-image", _MINIMAL_OR_HIGH, _SOURCE),
        Family(
            r"gemini-(3\.[15]-flash-lite|flash-lite-latest)",
            _MINIMAL_TO_HIGH,
            _SOURCE,
            heirs=r"gemini-[\d.]+-flash-lite",
        ),
        Family(
            r"gemini-(4-(argon|carbon)|3\.[78]-flash(?!-lite)|3\.1-pro|(pro|flash)-latest)",
            _LOW_TO_HIGH,
            _SOURCE,
            heirs="gemini-",
        ),
        Family(r"gemini-(3(\.[156])?-flash|robotics-er-(1\.6|2))", _MINIMAL_TO_HIGH, _SOURCE),
        Family(r"gemini-3-pro-image|nano-banana-pro", _LOW_TO_HIGH, _SOURCE),
        Family(r"gemini-3-pro", _MILLION | Facts(reasoning_levels=("low", "high")), _SOURCE),
        Family(r"gemini-nano-banana-3", _WITHOUT_LOW, _SOURCE),
        Family(r"gemini-nano-banana-2", _MINIMAL_TO_HIGH, _SOURCE),
        Family(r"gemini-2\.5-pro", _BEFORE_GEMINI_3 | Facts(reasoning_levels=levels("minimal", "max")), _SOURCE),
        Family(r"gemini-(2\.5-flash-image|2\.0|1\.)", _BEFORE_GEMINI_3 | NO_REASONING, _SOURCE),
        Family(r"gemini-2\.5", _BEFORE_GEMINI_3, _SOURCE),
        Family(r"gemma-4", _MINIMAL_OR_HIGH | Facts(max_input_tokens=262_144), _SOURCE, heirs=r"gemma-[5-9]"),
        Family(r"gemma-3", NO_REASONING | Facts(max_input_tokens=128_000), _SOURCE),
    ],
)

_COMPUTER_SOURCE = "Google's guide to computer use, and its reference agent"
_COMPUTER_USE = [
    Family(r"gemini-(3-flash|3(\.1)?-pro)", Facts(wire=GeminiFacts(first_actions=True)), _COMPUTER_SOURCE),
    Family(
        r"gemini-2\.5-computer-use",
        Facts(result_media="image/png", wire=GeminiFacts(first_actions=True, mixes_tools=True)),
        _COMPUTER_SOURCE,
    ),
]

GEMINI_PROVIDER = Provider(
    "gemini",
    _ADAPTER,
    "toolcall.adapters.transports.google:GeminiTransport",
    base_url="https://generativelanguage.googleapis.com",
    base_url_env="GOOGLE_GEMINI_BASE_URL",
    key_env=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    facts=Facts(wire=GeminiFacts(server_calls_switch=True)),
    models=[
        GEMINI,
        *_COMPUTER_USE,
        # Vertex AI takes the other levels for these.
        Family(r"gemini-3\.1-flash-image", _MINIMAL_OR_HIGH, _SOURCE),
        Family(r"gemini-nano-banana-2", _WITHOUT_LOW, _SOURCE),
    ],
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
        GEMINI,
        *_COMPUTER_USE,
        Family(r"gemini-[3-9]", Facts(wire=GeminiFacts(stream_arguments=True)), "google/genai/types.py"),
    ],
    aliases=("google_vertexai",),
)
