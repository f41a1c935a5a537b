"""The keywords of LangChain's chat models, translated to toolcall's."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec

from typing_extensions import TypedDict

from .._internal.json import JSON, omit, without_none
from ..wire import Provider
from ..wire.prompt import SETTINGS, is_about_connection
from ..wire.registry import get_provider

P = ParamSpec("P")


class LangChainSettings(TypedDict, total=False):
    """LangChain's spellings. `streaming` and `stream_usage` change nothing: `stream` always streams, with usage."""

    model_name: str
    openai_api_key: Any
    anthropic_api_key: Any
    mistral_api_key: Any
    cohere_api_key: Any
    google_api_key: Any
    openai_api_base: str | None
    request_timeout: float | None
    max_completion_tokens: int | None
    stop_sequences: list[str] | None
    default_headers: Mapping[str, str] | None
    frequency_penalty: float | None
    presence_penalty: float | None
    model_kwargs: Mapping[str, Any] | None
    streaming: bool
    stream_usage: bool


_RENAMED = {
    "openai_api_base": "base_url",
    "request_timeout": "timeout",
    "max_completion_tokens": "max_tokens",
    "stop_sequences": "stop",
    "default_headers": "extra_headers",
}
# The providers that may be sent each vendor's key.
_KEY_OWNERS = {
    "openai_api_key": ("openai", "openai-chat"),
    "anthropic_api_key": ("anthropic",),
    "mistral_api_key": ("mistral",),
    "cohere_api_key": ("cohere",),
    "google_api_key": ("gemini", "vertex"),
}
_PENALTIES = ("frequency_penalty", "presence_penalty")
# The fields of Chat Completions that the Responses API does not have.
_ONLY_IN_CHAT = (*_PENALTIES, "logit_bias", "logprobs", "response_format")
# The entries of `model_kwargs` that are settings here, and not fields to send as they are.
_OWN_SETTINGS = (*SETTINGS, *_RENAMED, "parallel_tool_calls", "extra_body", "extra_headers")


def translated(provider: Provider, model: str | None, given: Mapping[str, Any]) -> tuple[Provider, str, JSON]:
    """Return the provider, the model's name and the settings that a constructor's arguments stand for."""
    settings = omit(dict(given), "streaming", "stream_usage")
    name = _model_name(model, settings.pop("model_name", None))

    fields = {}
    for key, value in (settings.pop("model_kwargs", None) or {}).items():
        if key in _OWN_SETTINGS or is_about_connection(key):
            _set_once(settings, key, value, f"model_kwargs[{key!r}]")
        else:
            fields[key] = value

    key_names = {key: "api_key" for key, owners in _KEY_OWNERS.items() if provider.name in owners}
    for old, new in (_RENAMED | key_names).items():
        _set_once(settings, new, settings.pop(old, None), old)

    if provider.name in ("openai", "openai-chat"):
        fields |= without_none(**{key: settings.pop(key, None) for key in _PENALTIES})
        if any(fields.get(key) is not None for key in _ONLY_IN_CHAT):
            provider = get_provider("openai-chat")
    if fields:
        settings["extra_body"] = {**fields, **(settings.get("extra_body") or {})}
    return provider, name, settings


def keeps_the_chosen_api(init: Callable[P, None]) -> Callable[P, None]:
    """Refuse a field of Chat Completions beside `use_responses_api=True`, which `init` cannot tell from its default."""

    @wraps(init)
    def checked(*args: P.args, **kwargs: P.kwargs) -> None:
        given: JSON = dict(kwargs)
        if given.get("use_responses_api"):
            fields = given | dict(given.get("model_kwargs") or {})
            for name in _ONLY_IN_CHAT:
                if fields.get(name) is not None:
                    raise TypeError(f"The Responses API has no {name}. Leave it out, or pass use_responses_api=False.")
        init(*args, **kwargs)

    return checked


def _model_name(model: str | None, model_name: str | None) -> str:
    if model is not None and model_name is not None:
        raise TypeError("Pass model or model_name, not both.")
    name = model_name if model is None else model
    if name is None:
        raise TypeError("Name the model, as in model=.... There is no default.")
    return name


def _set_once(settings: JSON, name: str, value: Any, spelling: str) -> None:
    if value is None:
        return
    if settings.get(name) is not None:
        raise TypeError(f"{spelling} and {name} are the same setting. Pass only one.")
    settings[name] = value
