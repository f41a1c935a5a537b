"""How the wires look over HTTP: paths, and the framing of streams."""

import re
import struct
import zlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from toolcall._internal.json import JSON, encode

HOSTS = (
    "groq",
    "fireworks",
    "together",
    "deepseek",
    "xai",
    "openrouter",
    "cerebras",
    "moonshot",
    "zai",
    "ollama",
    "vllm",
    "llamacpp",
)

_MISTRAL_MODELS = r"(open-)?(mistral|mixtral|magistral|ministral|codestral|devstral|pixtral|voxtral)-"
_PATHS = {
    "openai-chat": r"(/deployments/(?P<model>[^/]+))?/chat/completions$",
    "openai-responses": r"/responses$",
    "anthropic": r"/v1/messages$|/anthropic/models/(?P<model>.+):(rawPredict|streamRawPredict)$",
    "cohere": r"/v2/chat$",
    "gemini": r"/(models|tunedModels|endpoints)/(?P<model>.+):(generateContent|(?P<stream>streamGenerateContent))$",
    "bedrock": r"/model/(?P<model>.+)/converse(?P<stream>-stream)?$",
}
_WIRES_WITH_EVENT_NAMES = ("openai-responses", "anthropic", "cohere")
_WIRES_WITH_DONE_LINE = ("openai-chat", "mistral", "cohere")

# In an AWS event stream.
_STRING_HEADER_TYPE = 7
_FRAME_OVERHEAD_BYTES = 16  # Two lengths and two checksums.


class Route(NamedTuple):
    """What a request asks for. `host` is "" for the wire's own vendor."""

    wire: str
    model: str
    stream: bool
    host: str


def route(target: str, headers: Mapping[str, str], body: JSON) -> Route | None:
    """Tell the wire from a request's path. A compatible host's name as the first segment selects its rules."""
    path = unquote(urlsplit(target).path)
    for wire, pattern in _PATHS.items():
        match = re.search(pattern, path)
        if match is None:
            continue
        in_path = match.groupdict()
        model = str(in_path.get("model") or body.get("model") or "")
        stream = bool(in_path.get("stream") or body.get("stream"))
        if wire == "openai-chat" and _is_mistral(path, headers, model):
            wire = "mistral"
        return Route(wire, model, stream, _host(path))
    return None


def _host(path: str) -> str:
    if re.search("/(publishers|locations)/", path):
        return "vertex"
    first_segment = path.split("/")[1]
    if first_segment in HOSTS:
        return first_segment
    if first_segment == "openai":
        return "azure"
    return ""


def _is_mistral(path: str, headers: Mapping[str, str], model: str) -> bool:
    """Mistral has the same path as Chat Completions, so only the model's name or the client tells them apart."""
    if path == "/v1/chat/completions" and re.match(_MISTRAL_MODELS, model):
        return True
    return "mistral" in headers.get("user-agent", "")


def content_type(wire: str) -> str:
    """Return the content type of a stream."""
    if wire == "bedrock":
        return "application/vnd.amazon.eventstream"
    return "text/event-stream"


def frames(wire: str, events: list[JSON], *, done: bool = True) -> list[bytes]:
    """Return each event as the bytes that carry it. With `done`, add the `[DONE]` line of the wires that have one."""
    if wire == "bedrock":
        return [_binary_frame(name, payload) for event in events for name, payload in event.items()]
    lines = [_server_sent_event(wire, event) for event in events]
    if done and wire in _WIRES_WITH_DONE_LINE:
        lines.append(b"data: [DONE]")
    ending = b"\r\n\r\n" if wire == "gemini" else b"\n\n"
    return [line + ending for line in lines]


def _server_sent_event(wire: str, event: JSON) -> bytes:
    data = b"data: " + encode(event)
    if wire in _WIRES_WITH_EVENT_NAMES:
        return f"event: {event['type']}\n".encode() + data
    return data


def _binary_frame(name: str, payload: JSON) -> bytes:
    """Build one message of an AWS event stream: lengths, a checksum, headers, JSON, and another checksum."""
    kind = "exception" if name.endswith("Exception") else "event"
    headers = (
        _binary_header(f":{kind}-type", name)
        + _binary_header(":content-type", "application/json")
        + _binary_header(":message-type", kind)
    )
    data = encode(payload)
    total_length = _FRAME_OVERHEAD_BYTES + len(headers) + len(data)
    prelude = _with_checksum(struct.pack(">II", total_length, len(headers)))
    return _with_checksum(prelude + headers + data)


def _binary_header(name: str, value: str) -> bytes:
    name_field = bytes([len(name)]) + name.encode()
    value_field = struct.pack(">BH", _STRING_HEADER_TYPE, len(value)) + value.encode()
    return name_field + value_field


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
