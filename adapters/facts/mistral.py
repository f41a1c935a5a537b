"""Mistral's API, and the rules that its models keep on other hosts."""

from toolcall.wire import Provider, StrictRules

from .common import Facts, Family
from .wires import ChatFacts

# Its keywords are not documented, so none is counted on.
STRICT = StrictRules(all_required=True)

CALL_ID = "[A-Za-z0-9]{9}"

# Through `openai-chat:`, Mistral's own API is one more compatible host.
ON_CHAT_COMPLETIONS: Family = (
    r"^((open-)?mi[sx]tral|ministral|magistral|codestral|devstral|pixtral)",
    Facts(
        call_id=CALL_ID,
        strict_turns=True,
        system_anywhere=False,
        user_after_results=False,
        settings={"max_tokens": "max_tokens", "seed": "random_seed"},
        wire=ChatFacts(stream_options=False),
    ),
)

PROVIDER = Provider(
    "mistral",
    "toolcall.adapters.mistral:MistralAdapter",
    "toolcall.adapters.transports.mistral:MistralTransport",
    base_url="https://api.mistral.ai",
    key_env=("MISTRAL_API_KEY",),
    facts=Facts(max_input_tokens=128_000),
    aliases=("mistralai",),
    bare_names="(open-)?mi[sx]tral-|ministral|magistral|codestral|devstral|pixtral",
)
