"""Cohere's API and its Command models."""

from toolcall.wire import Provider, StrictRules

from .common import NO_REASONING, TEXT_ONLY, Facts

STRICT = StrictRules(
    formats=frozenset({"date-time", "date", "time", "uuid"}),
    one_required=True,
    whole_request=True,
    budget=(("fields", 200),),
)

PROVIDER = Provider(
    "cohere",
    "toolcall.adapters.cohere:CohereAdapter",
    "toolcall.adapters.transports.cohere:CohereTransport",
    base_url="https://api.cohere.com",
    base_url_env="CO_API_URL",
    key_env=("CO_API_KEY", "COHERE_API_KEY"),
    facts=Facts(max_input_tokens=128_000),
    models=[
        (r"^command-(r|a-03|a-reasoning|a-translate)", TEXT_ONLY),
        (r"^command-(r|a-03|a-vision|a-translate)", NO_REASONING),
        (r"^command-r(?!7b)", Facts(tool_choices=())),
    ],
    bare_names="command",
)
