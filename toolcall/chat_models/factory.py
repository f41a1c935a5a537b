"""Creating a model from a string such as `"anthropic:claude-sonnet-5-6"`."""

from typing import Unpack

from ..wire.registry import get_provider, split_model_string
from .compat import keeps_the_chosen_api, translated
from .provider import ProviderChatModel
from .settings import ModelSettings


def init_chat_model(
    model: str, *, model_provider: str | None = None, **settings: Unpack[ModelSettings]
) -> ProviderChatModel:
    """Return the model that `"provider:name"`, or a well-known bare name, refers to. It connects at its first call.

    Args:
        model: Such as `"anthropic:claude-sonnet-5-6"`. The name may hold colons.
        model_provider: The prefix, if `model` is only the name.
        settings: Any of these.

            - `api_key`, `base_url`: by default from the provider's variables. The URL means what it does in its SDK.
            - `max_retries` (2), `timeout` (600 seconds without progress, and more for a long unstreamed reply).
            - `deadline`: the most seconds that a whole call may take, with its retries. By default, no limit.
            - `transport`: `"http"` sends the same requests without the provider's SDK, and so starts sooner.
            - `client`: your own SDK client. `client_options`: arguments for the one that is made otherwise.
            - `temperature`, `top_p`, `top_k`, `max_tokens`, `stop`, `seed`, `reasoning_effort`: the same everywhere.
            - `prompt_cache`: `"5m"` or `"1h"` sets cache marks on the providers that need them.
            - `text_tool_calls`: `"report"`, `"run"`, `"emulate"` or `"off"`, for calls that a model writes in its text.
              `text_formats`: the formats to read, as names or as `toolcall.wire.TextFormat`s. By default, all.
            - `extra_body`, `extra_headers`: passed to the provider as they are.
            - `profile`: corrections to the facts in `toolcall.wire.Profile`.
            - `learn_from_refusals` (true): when the provider says what it does not accept, send a request without it.
            - The spellings in `compat.LangChainSettings`.
    """
    if not isinstance(model, str):
        raise TypeError(f'The model is a string such as "anthropic:claude-sonnet-5-6", not {model!r:.80}.')
    if model_provider:
        provider = get_provider(model_provider)
        name = model
    else:
        provider, name = split_model_string(model)
    provider, name, own_settings = translated(provider, name, settings)
    return ProviderChatModel(provider, name, **own_settings)


class ChatOpenAI(ProviderChatModel):
    """The same as `init_chat_model("openai:...")`, or with `use_responses_api=False`, `"openai-chat:..."`."""

    @keeps_the_chosen_api
    def __init__(
        self, model: str | None = None, *, use_responses_api: bool = True, **settings: Unpack[ModelSettings]
    ) -> None:
        prefix = "openai" if use_responses_api else "openai-chat"
        provider, name, own_settings = translated(get_provider(prefix), model, settings)
        super().__init__(provider, name, **own_settings)


class ChatAnthropic(ProviderChatModel):
    """The same as `init_chat_model("anthropic:...")`."""

    def __init__(self, model: str | None = None, **settings: Unpack[ModelSettings]) -> None:
        provider, name, own_settings = translated(get_provider("anthropic"), model, settings)
        super().__init__(provider, name, **own_settings)


class ChatMistralAI(ProviderChatModel):
    """The same as `init_chat_model("mistral:...")`."""

    def __init__(self, model: str | None = None, **settings: Unpack[ModelSettings]) -> None:
        provider, name, own_settings = translated(get_provider("mistral"), model, settings)
        super().__init__(provider, name, **own_settings)


class ChatCohere(ProviderChatModel):
    """The same as `init_chat_model("cohere:...")`."""

    def __init__(self, model: str | None = None, **settings: Unpack[ModelSettings]) -> None:
        provider, name, own_settings = translated(get_provider("cohere"), model, settings)
        super().__init__(provider, name, **own_settings)
