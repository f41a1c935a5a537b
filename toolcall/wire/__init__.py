"""What an adapter is built from. Only someone who adds a provider needs this."""

from .adapter import Adapter
from .client_tools import ClientTool
from .decoder import Decoder
from .exchange import Exchange, Request, Response
from .failures import failure
from .history import Turn
from .part import Part
from .profile import Profile, Provider, StrictRules
from .prompt import Prompt
from .registry import get_provider, register_provider
from .reply import Reply
from .text_calls import TextFormat
from .transport import Transport
from .wire_toolset import WireTool

__all__ = [
    "Adapter",
    "ClientTool",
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
    "TextFormat",
    "Transport",
    "Turn",
    "WireTool",
    "failure",
    "get_provider",
    "register_provider",
]
