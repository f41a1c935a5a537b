"""What an agent needs of a model, beyond the methods that users call."""

from collections.abc import Mapping
from typing import Any

from .._internal.mode import Mode
from .._internal.runnable import Config
from ..messages import BaseMessage
from .base import BaseChatModel, Batches
from .provider import ProviderChatModel


def bound_options(model: BaseChatModel) -> Mapping[str, Any]:
    """Return the options that `model` sends with every call."""
    return model._options


def stream_batches(model: BaseChatModel, messages: list[BaseMessage], config: Config, mode: Mode) -> Batches:
    """Stream a reply as lists of chunks. The very last chunk holds the finished reply."""
    return model._batches(messages, config, {}, stream=True, mode=mode)


def model_identity(model: BaseChatModel) -> object:
    """Return JSON that is equal for two models only if the same model would answer both."""
    if isinstance(model, ProviderChatModel):
        transport = model._transport
        # A user's own client may point anywhere, so then only the very same model is known to be equal.
        if not transport.has_own_client:
            return [repr(model), transport.base_url]
    return id(model._unbound or model)
