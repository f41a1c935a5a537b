"""Chat models: the shared interface, and the ones that providers serve."""

from .base import BaseChatModel
from .factory import ChatAnthropic, ChatCohere, ChatMistralAI, ChatOpenAI, init_chat_model

__all__ = ["BaseChatModel", "ChatAnthropic", "ChatCohere", "ChatMistralAI", "ChatOpenAI", "init_chat_model"]
