"""Messages go to and from JSON without loss."""

import json
import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcall import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from toolcall.messages import dumps, loads

from .support import PNG


def stored(*messages, version=1):
    return json.dumps({"format": "toolcall.messages", "version": version, "messages": messages})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "not written by"),
        (stored()[:-1], "Expecting"),
        (stored(version=2), "Upgrade"),
        (stored(version="1"), "should be the number 1"),
        (stored({"type": "robot"}), "damaged"),
        (stored({"type": "human", "content": {"$toolcall": "os.system", "value": "ls"}}), "damaged"),
        (stored({"type": "tool", "tool_call_id": "1", "artifact": {"$toolcall": "bytes", "value": "a!Gk="}}), "base64"),
        pytest.param("[" * 100_000, "damaged", id="deep"),
    ],
)
def test_loads_refuses_anything_else(text, words):
    with pytest.raises(ValueError, match=words):
        loads(text)


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5)
keys = st.sampled_from(["$toolcall", "value", "type", "\ud83d"])
hashable = scalars | st.binary() | st.dates() | st.datetimes() | st.times() | st.timedeltas() | st.uuids()
hashable |= st.decimals(allow_nan=False)
values = st.recursive(
    hashable | st.sets(hashable) | st.frozensets(hashable),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(keys | hashable, inner),
    max_leaves=5,
)
objects = st.dictionaries(keys, values, max_size=2)
texts = st.text(max_size=5)
common = {
    "content": texts | st.lists(texts | st.just(PNG), max_size=3),
    "id": st.none() | texts,
    "name": st.none() | texts,
    "additional_kwargs": objects,
}
messages = st.one_of(
    st.builds(HumanMessage, **common),
    st.builds(SystemMessage, **common),
    st.builds(RemoveMessage, texts),
    st.builds(ToolMessage, **common, tool_call_id=texts, status=st.sampled_from(["success", "error"]), artifact=values),
    st.builds(
        AIMessage,
        **common,
        reasoning=texts,
        tool_calls=st.lists(st.fixed_dictionaries({"name": st.just("pay"), "args": objects, "id": texts}), max_size=2),
        invalid_tool_calls=st.lists(st.fixed_dictionaries({"name": texts, "args": texts, "id": texts}), max_size=2),
        finish_reason=st.sampled_from([None, "length"]),
        usage_metadata=st.sampled_from([None, {}, {"input_tokens": 0}]),
        response_metadata=objects,
    ),
)


@given(messages | st.lists(messages, max_size=3))
def test_json_loses_nothing(history):
    text = dumps(history)
    json.loads(text.encode(), parse_constant=pytest.fail)
    assert loads(text) == history


# Never edit this: documents like it are on users' disks.
VERSION_1 = r"""{"format": "toolcall.messages", "version": 1, "messages": [
{"type": "system", "content": "Be brief.", "id": "s"},
{"type": "human", "name": "caf\u00e9", "additional_kwargs": {"a": 1}, "content": [
  {"type": "text", "text": "Look."}, {"type": "image", "base64": "aGk=", "mime_type": "image/png"}]},
{"type": "ai", "content": [{"type": "reasoning", "reasoning": "Hm.", "origin": "anthropic", "native": {"s": "x"}}],
  "tool_calls": [{"name": "pay", "args": {"n": 1}, "id": "1", "type": "tool_call"}],
  "invalid_tool_calls": [
    {"name": "pay", "args": "{", "error": "Cut.", "id": "2", "kind": "cut_off", "type": "invalid_tool_call"}],
  "finish_reason": "length", "usage_metadata": {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3},
  "response_metadata": {"provider": "anthropic"}},
{"type": "tool", "content": "No.", "tool_call_id": "1", "status": "error", "artifact": [
  {"$toolcall": "bytes", "value": "aGk="}, {"$toolcall": "datetime", "value": "2026-01-02T00:00:00+00:00"},
  {"$toolcall": "date", "value": "2026-01-02"}, {"$toolcall": "time", "value": "03:04:00"},
  {"$toolcall": "timedelta", "value": [1, 2, 3]}, {"$toolcall": "Decimal", "value": "0.10"},
  {"$toolcall": "UUID", "value": "00000000-0000-0000-0000-000000000001"}, {"$toolcall": "float", "value": "inf"},
  {"$toolcall": "tuple", "value": [1]}, {"$toolcall": "set", "value": [1]}, {"$toolcall": "frozenset", "value": [1]},
  {"$toolcall": "dict", "value": [[1, 2]]}, {"$toolcall": "message", "value": {"type": "human", "content": "Hi"}}]},
{"type": "remove", "id": "s"}]}"""


@pytest.mark.parametrize("saved", [str, str.encode, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_version_1_always_loads(saved):
    artifact = [b"hi", datetime(2026, 1, 2, tzinfo=UTC), date(2026, 1, 2), time(3, 4), timedelta(1, 2, 3)]
    artifact += [Decimal("0.10"), UUID(int=1), math.inf, (1,), {1}, frozenset({1}), {1: 2}, HumanMessage("Hi")]
    assert loads(saved(VERSION_1)) == [
        SystemMessage("Be brief.", id="s"),
        HumanMessage(["Look.", PNG], name="café", additional_kwargs={"a": 1}),
        AIMessage(
            [{"type": "reasoning", "reasoning": "Hm.", "origin": "anthropic", "native": {"s": "x"}}],
            tool_calls=[{"name": "pay", "args": {"n": 1}, "id": "1"}],
            invalid_tool_calls=[{"name": "pay", "args": "{", "id": "2", "error": "Cut.", "kind": "cut_off"}],
            finish_reason="length",
            usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3},
            response_metadata={"provider": "anthropic"},
        ),
        ToolMessage("No.", tool_call_id="1", status="error", artifact=artifact),
        RemoveMessage("s"),
    ]
