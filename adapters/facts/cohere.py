"""Cohere's API and its Command models."""

from toolcall.wire import Provider, StrictRules
from toolcall.wire.families import Family, Lineage

from .common import NO_REASONING, TEXT_ONLY, Facts

STRICT = StrictRules(
    formats=frozenset({"date-time", "date", "time", "uuid"}),
    one_required=True,
    whole_request=True,
    budget=(("fields", 200),),
)

_SOURCE = "the page for each model at docs.cohere.com; cohere/v2/client.py in Cohere's SDK"

_PLAIN = NO_REASONING | TEXT_ONLY

COMMAND = Lineage(
    prefix="^command-",
    families=[
        Family("a-plus", Facts(max_input_tokens=128_000), _SOURCE, heirs="[a-z]"),
        Family("a-reasoning", TEXT_ONLY | Facts(max_input_tokens=256_000), _SOURCE),
        Family("a-vision", NO_REASONING, _SOURCE),
        Family("a-translate", _PLAIN | Facts(max_input_tokens=8000), _SOURCE),
        Family("a-03", _PLAIN | Facts(max_input_tokens=256_000), _SOURCE),
        Family("r7b", _PLAIN, _SOURCE),
        Family("r", _PLAIN | Facts(tool_choices=()), _SOURCE),
    ],
)

PROVIDER = Provider(
    "cohere",
    "toolcall.adapters.cohere:CohereAdapter",
    "toolcall.adapters.transports.cohere:CohereTransport",
    base_url="https://api.cohere.com",
    base_url_env="CO_API_URL",
    key_env=("CO_API_KEY", "COHERE_API_KEY"),
    facts=Facts(max_input_tokens=128_000),
    models=[COMMAND],
    bare_names="command",
)
