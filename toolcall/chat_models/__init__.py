"""Chat models: the shared interface, and the ones that providers serve."""

from .answer_previews import PartialAnswer
from .base import BaseChatModel
from .factory import ChatAnthropic, ChatCohere, ChatMistralAI, ChatOpenAI, init_chat_model
from .settings import ModelSettings

__all__ = [
    "BaseChatModel",
    "ChatAnthropic",
    "ChatCohere",
    "ChatMistralAI",
    "ChatOpenAI",
    "ModelSettings",
    "PartialAnswer",
    "init_chat_model",
]
