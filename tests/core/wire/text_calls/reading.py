"""Plays a text to the Chat Completions decoder, whole or in pieces, with no server."""

from functools import reduce
from operator import add

from toolcall import HumanMessage, get_adapter
from toolcall.messages.chunks import closing_chunks
from toolcall.tools.forms import as_tools

ADAPTER = get_adapter("vllm")


def function(name, **properties):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": properties}}}


STRING = {"type": "string"}
INTEGER = {"type": "integer"}
TOOLS = as_tools(
    [
        function("pay", to=STRING, cents=INTEGER),
        function("ping"),
        function(
            "save",
            text=STRING,
            ratio={"type": "number"},
            urgent={"type": "boolean"},
            floor={"type": ["integer", "null"]},
            labels={"type": "array", "items": STRING},
            owner={"type": "object", "properties": {"code": STRING, "seats": {"type": "array", "items": INTEGER}}},
        ),
    ]
)
PAY = ("pay", {"to": "Ana", "cents": 1250})


def start(stream, profile=None, **options):
    options = {"tools": TOOLS, "text_tool_calls": "run", **options}
    options["tools"] = as_tools(options["tools"])
    prompt = ADAPTER.prepare("m", ADAPTER.profile.but(profile or {}), [HumanMessage("Hi")], options, stream)
    return ADAPTER.start(prompt, ())


def whole(text, finish="stop", fields=None, **options):
    decoder = start(False, **options)
    message = {"content": text, **(fields or {})}
    decoder.read_whole({"id": "r1", "choices": [{"message": message, "finish_reason": finish}]})
    return decoder.message()


def chunks_for(decoder, piece):
    delta = piece if isinstance(piece, dict) else {"content": piece}
    decoder.read_events([{"id": "r1", "choices": [{"delta": delta}]}])
    return decoder.reply.take()


def streamed(pieces, finish="stop", **options):
    decoder = start(True, **options)
    chunks = [chunk for piece in pieces for chunk in chunks_for(decoder, piece)]
    decoder.read_events([{"id": "r1", "choices": [{"delta": {}, "finish_reason": finish}]}])
    message = decoder.message()
    return closing_chunks(chunks + decoder.reply.take(), message, False)


def shown(chunks):
    """What a stream displays before its last chunk."""
    total = reduce(add, chunks[:-1])
    return total.text, total.reasoning, total.tool_call_chunks


def read(text, finish="stop", **options):
    """The message for `text`, having checked that a stream of single characters shows it and adds up to it."""
    message = whole(text, finish, **options)
    chunks = streamed(text, finish, **options)
    assert reduce(add, chunks) == message
    assert shown(chunks)[:2] == (message.text, message.reasoning)
    return message


def calls(message):
    return [(call["name"], call["args"]) for call in message.tool_calls]


def kinds(message):
    return [call["kind"] for call in message.invalid_tool_calls]
