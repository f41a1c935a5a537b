"""What each provider's strict mode takes."""

from toolcall.wire import StrictRules

_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})
_BOUNDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"}
)
_OPENAI_BUDGET = (("fields", 5000), ("depth", 10))

OPENAI_LIKE = StrictRules(_BOUNDS | {"pattern"}, _FORMATS, all_required=True, recursion=True, budget=_OPENAI_BUDGET)
OPENAI = StrictRules(
    OPENAI_LIKE.keywords | {"minLength", "maxLength"},
    _FORMATS,
    all_required=True,
    recursion=True,
    budget=_OPENAI_BUDGET,
)
ANTHROPIC = StrictRules(
    frozenset({"default", "pattern"}), _FORMATS | {"uri"}, budget=(("tools", 20), ("optional", 24), ("union", 16))
)
MISTRAL = StrictRules(all_required=True)  # Its keywords are not documented, so none is counted on.
COHERE = StrictRules(
    formats=frozenset({"date-time", "date", "time", "uuid"}),
    one_required=True,
    whole_request=True,
    budget=(("fields", 200),),
)
GEMINI = StrictRules(
    frozenset({"minimum", "maximum", "minItems", "maxItems"}),
    frozenset({"date-time", "date", "time"}),
    whole_request=True,
)
