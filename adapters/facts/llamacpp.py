"""llama.cpp, a compatible server that usually runs on the user's machine."""

from .common import TOP_K, Facts
from .compatible import compatible_host

# It compiles all the schemas of a request into one grammar. For what it cannot compile, it refuses the request or,
# in some builds, runs with no grammar at all. Source: the replies and the log of build 9222.
_BELOW_2000 = r"1?\d{1,3}"
_ESCAPE = r"\\(?:[\[\]\\nrt]|x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4})"
_PATTERN_PARTS = (
    r"[^\\\[({]",
    _ESCAPE,
    r"\\[$^.(){}|*+?]",
    rf"\[(?:[^\\\]]|{_ESCAPE})*\]",
    r"\((?:\?:|(?!\?))",
    rf"\{{(?:{_BELOW_2000})?(?:,(?:{_BELOW_2000})?)?\}}",
)
_GRAMMAR_LIMITS = {
    "pattern": rf"\^(?:{'|'.join(_PATTERN_PARTS)})*\$",
    "minLength": _BELOW_2000,
    "maxLength": _BELOW_2000,
    "minItems": _BELOW_2000,
    "maxItems": _BELOW_2000,
}

PROVIDER = compatible_host(
    "llamacpp",
    "http://localhost:8080/v1",
    facts=TOP_K | Facts(tool_choices=("any",), structured_output_with_tools=False, keyword_values=_GRAMMAR_LIMITS),
    needs_key=False,
    aliases=("llama.cpp",),
)
