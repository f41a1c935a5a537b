"""Content blocks, conversion, storage and trimming."""

import copy
import json
import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcall import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from toolcall.messages import convert_to_messages, count_tokens_approximately, dumps, loads, trim_messages

PNG = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
PDF = {"type": "file", "base64": "aGk=", "mime_type": "application/pdf"}


def calling(*ids):
    return AIMessage(tool_calls=[{"name": "pay", "args": {"n": 1}, "id": id} for id in ids])


@pytest.mark.parametrize(
    ("written", "block"),
    [
        (PNG | {"base64": b"hi"}, PNG),
        (PNG | {"url": None}, PNG),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}, PNG),
        ({"type": "input_image", "image_url": "data:image/png;base64,aGk="}, PNG),
        ({"type": "input_image", "file_id": "f1"}, {"type": "image", "file_id": "f1"}),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}, PNG),
        ({"type": "image", "source_type": "base64", "data": "aGk=", "mime_type": "image/png"}, PNG),
        ({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "aGk="}}, PDF),
        ({"type": "file", "file": {"file_data": "data:application/pdf;base64,aGk="}}, PDF),
        ({"type": "file", "base64": b"hi", "filename": "a.pdf"}, PDF | {"filename": "a.pdf"}),
        ({"type": "file", "url": "data:,h%69"}, PDF | {"mime_type": "text/plain"}),
        ({"type": "image", "url": "/a.png?b"}, {"type": "image", "url": "/a.png?b", "mime_type": "image/png"}),
        ({"type": "search_result", "title": "t"}, {"type": "search_result", "title": "t"}),
    ],
)
def test_each_spelling_of_a_block_becomes_ours(written, block):
    before = copy.deepcopy(written)
    message = HumanMessage(["Look.", written])
    assert (message.content, message.text) == ([{"type": "text", "text": "Look."}, block], "Look.")
    assert written == before
    assert loads(dumps(message)) == message


@pytest.mark.parametrize("content", ["Hi", ["Hi"], [{"type": "text", "text": "Hi"}]])
def test_one_text_is_a_string(content):
    assert HumanMessage(content).content == "Hi"


def test_reasoning_is_not_text():
    message = AIMessage("Yes.", reasoning="Hmm.")
    assert (message.text, message.reasoning) == ("Yes.", "Hmm.")


def test_pretty_print_keeps_a_terminal_safe(capsys):
    AIMessage("\x1b[2J\ud83d", tool_calls=[{"name": "pay", "args": {"to": "\u202e"}, "id": "1"}]).pretty_print()
    assert capsys.readouterr().out.splitlines()[1:] == [r"\x1b[2J\ud83d", r'-> pay({"to": "\u202e"})  id=1']


def test_loose_forms_become_messages():
    good, cut = ({"id": text, "function": {"name": "pay", "arguments": text}} for text in ('{"n": 1}', '{"n": 1'))
    system, human, plain, ai, result = convert_to_messages(
        [
            {"role": "developer", "content": "Be brief."},
            ("user", "Pay."),
            "Now.",
            {"role": "assistant", "content": None, "tool_calls": [good, cut]},
            {"role": "tool", "content": "Paid.", "tool_call_id": "1"},
        ]
    )
    assert [system, human, plain] == [SystemMessage("Be brief."), HumanMessage("Pay."), HumanMessage("Now.")]
    assert [call["args"] for call in ai.tool_calls + ai.invalid_tool_calls] == [{"n": 1}, '{"n": 1']
    assert result == ToolMessage("Paid.", tool_call_id="1")
    for one in ("Pay.", human, ("user", "Pay."), {"role": "user", "content": "Pay."}, iter([human])):
        assert convert_to_messages(one) == [human]


def stored(*messages, version=1):
    return json.dumps({"format": "toolcall.messages", "version": version, "messages": messages})


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: HumanMessage({"text": "Hi"}), "string or a list"),
        (lambda: HumanMessage([{"text": "Hi"}]), "looks like"),
        (lambda: HumanMessage([{"type": "text", "text": None}]), "looks like"),
        (lambda: HumanMessage([{"type": "image_url", "url": "/a.png"}]), "looks like"),
        (lambda: AIMessage([{"type": "reasoning", "reasoning": None}]), "looks like"),
        (lambda: HumanMessage([{"type": "image", "base64": "aGk="}]), "mime_type"),
        (lambda: HumanMessage([{"type": "image", "url": 7}]), "'url'.*string"),
        (lambda: AIMessage(tool_calls=[{"name": "pay", "args": "{}"}]), "args as a dict"),
        (lambda: ToolMessage("", tool_call_id="1", status="failed"), '"success" or "error"'),
        (lambda: convert_to_messages(None), "Cannot read None"),
        (lambda: convert_to_messages(b"Hi"), "Cannot read b'Hi'"),
        (lambda: convert_to_messages([("robot", "Hi")]), "Unknown message role"),
        (lambda: convert_to_messages([("tool", "Hi")]), "tool_call_id"),
        (lambda: convert_to_messages([{"role": "user", "parts": ["Hi"]}]), 'needs "content"'),
        (lambda: dumps([{"role": "user", "content": "Hi"}]), "convert_to_messages"),
        (lambda: dumps(ToolMessage("", tool_call_id="1", artifact=object())), "artifact of a ToolMessage"),
        (lambda: trim_messages("Hi", max_tokens=9, start_on="humans"), "Unknown kind"),
        (lambda: trim_messages("Hi", max_tokens=9, strategy="middle"), '"first" or "last"'),
        (lambda: trim_messages("Hi", max_tokens=9, token_counter="exact"), "token_counter"),
    ],
)
def test_mistakes_say_what_to_do(attempt, words):
    with pytest.raises((TypeError, ValueError), match=words):
        attempt()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "not written by"),
        (stored()[:-1], "Expecting"),
        (stored(version=2), "Upgrade"),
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


HISTORY = [
    SystemMessage("Be brief."),
    HumanMessage("Pay both."),
    calling("a", "b"),
    ToolMessage("Paid.", tool_call_id="a"),
    ToolMessage("Paid.", tool_call_id="b"),
    AIMessage("Done."),
    HumanMessage("Again."),
    AIMessage(invalid_tool_calls=[{"name": "pay", "args": "{", "id": "a"}]),
    ToolMessage("Cut off.", tool_call_id="a"),
]


@pytest.mark.parametrize(
    ("budget", "options", "kept"),
    [
        (9, {}, range(9)),
        (6, {}, [5, 6, 7, 8]),
        (1, {}, []),
        (7, {"start_on": "human"}, [6, 7, 8]),
        (4, {"include_system": True}, [0, 6, 7, 8]),
        (0, {"include_system": True}, [0]),
        (2, {"end_on": ("human", SystemMessage)}, [5, 6]),
        (4, {"strategy": "first"}, [0, 1]),
        (6, {"strategy": "first", "end_on": ToolMessage}, range(5)),
    ],
)
def test_trimming_keeps_calls_with_their_results(budget, options, kept):
    history = list(HISTORY)
    assert trim_messages(history, max_tokens=budget, token_counter=len, **options) == [HISTORY[at] for at in kept]
    assert history == HISTORY


def test_trimming_by_the_rough_count():
    budget = count_tokens_approximately(HISTORY[2:])
    assert trim_messages(HISTORY, max_tokens=budget) == HISTORY[2:]
    assert trim_messages(HISTORY, max_tokens=budget - 1) == HISTORY[5:]
    assert trim_messages([], max_tokens=1) == []


def test_calls_and_results_in_anthropic_style_dicts_are_kept():
    use = {"type": "tool_use", "id": "a", "name": "add", "input": {"a": 1}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}
    given = [{"role": "assistant", "content": ["Adding.", use]}, {"role": "user", "content": [result, "Again."]}]
    assert convert_to_messages(given) == [
        AIMessage("Adding.", tool_calls=[{"name": "add", "args": {"a": 1}, "id": "a"}]),
        ToolMessage("no", tool_call_id="a", status="error"),
        HumanMessage("Again."),
    ]


def test_a_call_that_is_also_spelt_in_other_fields_is_read_once():
    function = {"name": "pay", "arguments": "{}"}
    made = {"id": "a", "call_id": "z", "function": function}
    (message,) = convert_to_messages([{"role": "assistant", "tool_calls": [made], "function_call": function}])
    assert message.tool_calls == [{"name": "pay", "args": {}, "id": "a", "type": "tool_call"}]
