"""How the wires look over HTTP: paths, and the framing of streams."""

import re
import struct
import zlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from toolcall._internal.json import JSON, encode

HOSTS = ("groq", "fireworks", "together", "deepseek", "xai", "openrouter", "cerebras", "ollama", "vllm", "llamacpp")
MISTRAL_MODELS = r"(open-)?(mistral|mixtral|magistral|ministral|codestral|devstral|pixtral|voxtral)-"
PATHS = {
    "openai-chat": r"(/deployments/(?P<model>[^/]+))?/chat/completions$",
    "openai-responses": r"/responses$",
    "anthropic": r"/v1/messages$|/anthropic/models/(?P<model>.+):(rawPredict|streamRawPredict)$",
    "cohere": r"/v2/chat$",
    "gemini": r"/(models|tunedModels|endpoints)/(?P<model>.+):(generateContent|(?P<stream>streamGenerateContent))$",
    "bedrock": r"/model/(?P<model>.+)/converse(?P<stream>-stream)?$",
}


class Route(NamedTuple):
    """What a request asks for. `host` is "" for the wire's own vendor."""

    wire: str
    model: str
    stream: bool
    host: str


def route(target: str, headers: Mapping[str, str], body: JSON) -> Route | None:
    """Tell the wire from a request's path. A compatible host's name as the first segment selects its rules."""
    path = unquote(urlsplit(target).path)
    for wire, pattern in PATHS.items():
        if match := re.search(pattern, path):
            found = match.groupdict()
            model = str(found.get("model") or body.get("model") or "")
            first = path.split("/")[1]
            host = first if first in HOSTS else "azure" if first == "openai" else ""
            if re.search("/(publishers|locations)/", path):
                host = "vertex"
            by_name = path == "/v1/chat/completions" and re.match(MISTRAL_MODELS, model)
            if wire == "openai-chat" and (by_name or "mistral" in headers.get("user-agent", "")):
                wire = "mistral"
            return Route(wire, model, bool(found.get("stream") or body.get("stream")), host)
    return None


def content_type(wire: str) -> str:
    """The content type of a stream."""
    return "application/vnd.amazon.eventstream" if wire == "bedrock" else "text/event-stream"


def frames(wire: str, events: list[JSON], *, done: bool = True) -> list[bytes]:
    """Each event as the bytes that carry it. With `done`, also the `[DONE]` line of the wires that have one."""
    if wire == "bedrock":
        return [_binary_frame(name, payload) for event in events for name, payload in event.items()]
    named = wire in ("openai-responses", "anthropic", "cohere")
    lines = [(f"event: {e['type']}\n".encode() if named else b"") + b"data: " + encode(e) for e in events]
    if done and wire in ("openai-chat", "mistral", "cohere"):
        lines.append(b"data: [DONE]")
    return [line + (b"\r\n\r\n" if wire == "gemini" else b"\n\n") for line in lines]


def _binary_frame(name: str, payload: JSON) -> bytes:
    """One message of an AWS event stream: lengths, a checksum, string headers (type 7), JSON, a checksum."""
    kind = "exception" if name.endswith("Exception") else "event"
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    data = encode(payload)
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    return _checksummed(_checksummed(prelude) + headers + data)


def _checksummed(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
