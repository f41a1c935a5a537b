"""A call whose arguments were cut off or sent elsewhere never runs without them, and one that has none still runs."""
# ruff: noqa: E501

import pytest

from tests.adapters.test_quirks import (
    BEDROCK_START,
    BEDROCK_STOP,
    N1,
    ONE,
    OPEN,
    TWO,
    USE,
    anthropic,
    at,
    chat,
    item,
    outcome,
    responses,
    vertex,
)
from tests.adapters.wires import adapter

F = {"functionCall": {"name": "f", "args": N1}}
BEDROCK_USE = {"toolUse": {"toolUseId": "a", "name": "f", "input": N1}}
COHERE_END = {"type": "tool-call-end", "index": 0}
CUT = ["cut_off"]
ASTRAY = ["malformed"]


def claude(*blocks, stop="max_tokens"):
    return {"content": list(blocks), "stop_reason": stop}


def converse(*blocks):
    return {"output": {"message": {"content": list(blocks)}}, "stopReason": "max_tokens"}


def gemini(*parts, finish="MAX_TOKENS"):
    return {"candidates": [{"content": {"parts": list(parts)}, "finishReason": finish}]}


def cohere(*steps, finish="TOOL_CALL"):
    """Events, where a string is the start of a call with those arguments."""

    def start(arguments):
        call = {"id": "a", "function": {"name": "f", "arguments": arguments}}
        return {"type": "tool-call-start", "index": 0, "delta": {"message": {"tool_calls": call}}}

    end = {"type": "message-end", "delta": {"finish_reason": finish}}
    return [*(start(step) if isinstance(step, str) else step for step in steps), end]


def closing(streamed, *calls, finish="tool_calls", delta=None):
    """A Chat stream whose last chunk restates the message, with calls from (id, arguments)."""
    message = {"tool_calls": [{"id": i, "function": {"name": "f", "arguments": a}} for i, a in calls]}
    return [*chat(*streamed)[:-1], {"choices": [{"delta": delta, "message": message, "finish_reason": finish}]}]


EMPTY = (0, "a", "f", "")
NEXT = chat((1, "b", "f", ""))[0]
# fmt: off
REPLIES = {
    "limit, then empty text": ("anthropic", claude(USE | {"input": N1}, {"type": "text", "text": ""}), [], CUT),
    "limit, then real text": ("anthropic", claude(USE | {"input": N1}, {"type": "text", "text": "So"}), [N1], []),
    "limit, then a server tool": ("anthropic", claude(USE, {"type": "server_tool_use", "id": "s"}), [{}], []),
    "bedrock limit, then blank text": ("bedrock", converse(BEDROCK_USE, {"text": "\n"}), [], CUT),
    "limit, then signed empty text": ("gemini", gemini(F, {"text": "", "thoughtSignature": "c2ln"}), [], CUT),
    "limit, then a signature": ("gemini", gemini(F, {"thoughtSignature": "c2ln"}), [], CUT),
    "limit, then code": ("gemini", gemini(F, {"executableCode": {"code": "1"}}), [N1], []),
    "limit, then an empty message": ("openai-responses", {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": [item("a"), {"type": "message", "content": []}]}, [], CUT),
    "a string that promised more": ("gemini", vertex(OPEN, at("$.a", True, stringValue="12"), {}), [], CUT),

    "another word for the limit": ("openai-chat", chat(EMPTY, finish="max_output_tokens"), [], CUT),
    "unknown end": ("openai-chat", chat(EMPTY, finish="novel"), [], CUT),
    "unknown end after braces": ("openai-chat", chat((0, "a", "f", "{}"), (1, "b", "f", ONE), finish="novel"), [{}, N1], []),
    "unknown end after an empty object": ("gemini", gemini(F, {"functionCall": {"name": "f", "args": {}}}, finish="OTHER"), [N1], CUT),
    "unknown end after a full object": ("gemini", gemini(F, finish="OTHER"), [N1], []),
    "a pause is an ordinary end": ("anthropic", claude(USE, stop="pause_turn"), [{}], []),
    "schema enforcement failed": ("anthropic", claude(USE | {"input": N1}, stop="schema_enforcement_failed"), [], CUT),
    "no tool-call-end": ("cohere", cohere(""), [], CUT),
    "with its tool-call-end": ("cohere", cohere("", COHERE_END), [{}], []),
    "still in progress": ("openai-responses", responses(output=[item("a", status="in_progress")]), [], CUT),
    "done, though labelled in progress": ("openai-responses", responses(("done", 0, item("a", status="in_progress")), output=[item("a", status="in_progress")]), [{}], []),
    "begun after the finish reason": ("openai-chat", [*chat((0, "a", "f", ONE)), NEXT], [N1], CUT),
    "a finish reason after each call": ("openai-chat", [*chat((0, "a", "f", ONE)), *chat((1, "b", "f", ""))], [N1, {}], []),

    "only in the closing response": ("openai-responses", responses(("done", 0, item("a", "{}")), output=[item("a", ONE)]), [N1], []),
    "only in the announcement": ("openai-responses", responses(("added", 0, item("a", ONE)), ("done", 0, item("a"))), [N1], []),
    "only in a second announcement": ("openai-responses", responses(("added", 0, item("a")), ("added", 0, item("a", ONE))), [N1], []),
    "an empty done after deltas": ("openai-responses", responses(("added", 0, item("a")), ("delta", 0, "a", ONE), ("done", 0, item("a", "{}"))), [N1], []),
    "an empty done after half": ("openai-responses", responses(("added", 0, item("a")), ("delta", 0, "a", '{"n"'), ("done", 0, item("a", "{}"))), [], ["malformed"]),
    "only in the closing message": ("openai-chat", closing([EMPTY], ("a", ONE), delta={"content": ""}), [N1], []),
    "closing message has another call": ("openai-chat", closing([(0, "b", "f", TWO)], ("a", ONE), ("b", TWO)), [{"n": 2}, N1], []),
    "closing message has new ids": ("openai-chat", closing([(0, "a", "f", ONE)], ("z", ONE)), [N1], []),
    "closing message closes a cut call": ("openai-chat", closing([EMPTY], ("a", "{}"), finish="length"), [], CUT),
    "cohere start again": ("cohere", cohere("", ONE, COHERE_END), [N1], []),
    "anthropic start again": ("anthropic", anthropic(("start", {"content_block": USE}), ("start", {"content_block": USE | {"input": N1}}), ("stop", {})), [N1], []),
    "bedrock start again": ("bedrock", [BEDROCK_START, {"contentBlockStart": {"start": BEDROCK_USE}}, {"contentBlockStop": {}}, BEDROCK_STOP], [N1], []),
    "same id, arguments later": ("openai-chat", chat(EMPTY, (1, "a", "f", ONE)), [N1], ASTRAY),
    "same id, arguments earlier": ("openai-chat", chat((0, "a", "f", ONE), (1, "a", "f", "")), [N1], ASTRAY),
    "same id, another tool": ("openai-chat", chat(EMPTY, (1, "a", "g", ONE)), [{}, N1], []),
    "gemini same id": ("gemini", vertex({"id": "a", "name": "f"}, {"id": "a", "name": "f", "args": N1}), [N1], ASTRAY),
    "nameless at the next index": ("openai-chat", chat(EMPTY, (1, None, None, ONE)), [], ASTRAY * 2),
    "nameless with its own id": ("openai-chat", chat(EMPTY, (1, "b", None, ONE)), [{}], ["malformed"]),
}
# fmt: on


@pytest.mark.parametrize(("wire", "reply", "runnable", "faults"), REPLIES.values(), ids=REPLIES)
def test_reply(wire, reply, runnable, faults):
    speaker = adapter(wire)[0]
    assert outcome((speaker.parse_stream if isinstance(reply, list) else speaker.parse)(reply)) == (runnable, faults)


def test_parsed_replies_without_ids_get_different_call_ids():
    speaker = adapter("gemini")[0]
    replies = [gemini({"functionCall": {"name": "f", "args": {"n": n}}}, finish="STOP") for n in (1, 2, 1)]
    for parse in (speaker.parse, lambda reply: speaker.parse_stream([reply])):
        first, second, again = (parse(reply).tool_calls[0]["id"] for reply in replies)
        assert first == again
        assert again != second
