"""Amazon Bedrock Converse. Binary fields are base64 text here, as on the wire."""

from .request import BedrockAdapter
from .stream import BedrockDecoder

__all__ = ["BedrockAdapter", "BedrockDecoder"]
