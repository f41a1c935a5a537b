"""What an adapter is built from. Only someone who adds a provider needs this."""

from .adapter import Adapter, Decoder, Prompt
from .failures import failure
from .history import Turn
from .profile import Profile, Provider, StrictRules
from .registry import get_provider, register_provider
from .reply import Part, Reply
from .toolset import WireTool
from .transport import Exchange, Request, Response, Transport

__all__ = [
    "Adapter",
    "Decoder",
    "Exchange",
    "Part",
    "Profile",
    "Prompt",
    "Provider",
    "Reply",
    "Request",
    "Response",
    "StrictRules",
    "Transport",
    "Turn",
    "WireTool",
    "failure",
    "get_provider",
    "register_provider",
]
