"""Odd replies: each kind on every wire where it can occur. All are written here or in fixtures/quirks."""
# ruff: noqa: E501

import json
from pathlib import Path

import pytest

from tests.adapters.wires import WIRES, adapter, call, objects, reply_from
from toolcall import AIMessage, get_adapter
from toolcall.adapters import fakes
from toolcall.errors import ProviderError

QUIRKS = sorted((Path(__file__).parents[2] / "fixtures" / "quirks").glob("*.json"))
TEXT_WIRES = ["openai-chat", "openai-responses", "mistral", "cohere"]
# Where arguments travel as text.
AS_TEXT = [(w, False) for w in TEXT_WIRES] + [(w, True) for w in WIRES if w != "gemini"]
EVERYWHERE = [(wire, stream) for wire in WIRES for stream in (False, True)]
TWO_CALLS = AIMessage("Paying.", reasoning="Think.", tool_calls=[call("a", amount=10), call("b", amount=200)])


def raw(*arguments, ids="abc", **fields):
    calls = [{"id": i, "name": "pay", "args": text} for i, text in zip(ids, arguments, strict=False)]
    return AIMessage(invalid_tool_calls=calls, **fields)


def outcome(message):
    return [c["args"] for c in message.tool_calls], [c["kind"] for c in message.invalid_tool_calls]


def read(wire, events):
    return adapter(wire)[0].parse_stream(events)


@pytest.mark.parametrize("path", QUIRKS, ids=lambda path: path.stem)
def test_quirk_file(path):
    case = json.loads(path.read_bytes())
    expect = case["expect"]
    parse = adapter(case["wire"])[0].parse_saved
    if "error" in expect:
        with pytest.raises(ProviderError) as caught:
            parse(case["body"].encode())
        assert expect["error"] in ("any", caught.value.kind)
        return
    got = parse(case["body"].encode())
    assert got.text == expect["text"]
    assert got.finish_reason == expect["finish_reason"]
    for field in ("tool_calls", "invalid_tool_calls"):
        for wanted, made in zip(expect[field], getattr(got, field), strict=True):
            assert all(value in (None, made[key]) for key, value in wanted.items())


@pytest.mark.parametrize(("wire", "stream"), AS_TEXT)
def test_only_lossless_readings_of_arguments_count(wire, stream):
    readable = {"": {}, "null": {}, json.dumps('{"a": "{}"}'): {"a": "{}"}, '{"a": "x\n\ty"}': {"a": "x\n\ty"}}
    for text, args in readable.items():
        assert outcome(reply_from(wire, raw(text, '{"b": 2}'), stream=stream)) == ([args, {"b": 2}], [])
    deep = '{"a":' * 129 + "1" + "}" * 129
    for text in ('{"a": 1}{"a": 2}', "[1]", '"a"', '{"a": 1', '{"a": 1, "a": 2}', '{"a": NaN}', '{"a": 1e999}', deep):
        got = reply_from(wire, raw(text, '{"b": 2}'), stream=stream)
        assert outcome(got) == ([{"b": 2}], ["malformed"])
        assert got.invalid_tool_calls[0]["args"] == text


@pytest.mark.parametrize(("wire", "stream"), EVERYWHERE)
def test_a_reused_id_keeps_different_calls_and_never_runs_one_twice(wire, stream):
    rendered = fakes.render(wire, raw('{"n":1}', '{"n":2}', '{"n":1}', ids="aaa"), stream=stream)
    for part in objects(rendered):
        if "functionCall" in part:
            part["functionCall"]["id"] = "a"
    got = read(wire, rendered) if stream else adapter(wire)[0].parse(rendered)
    assert outcome(got) == ([{"n": 1}, {"n": 2}], ["not_allowed"])
    assert got.tool_calls[0]["id"] == "a"
    assert got.tool_calls[1]["id"] != "a"


@pytest.mark.parametrize(("wire", "stream"), EVERYWHERE)
def test_calls_without_ids_are_all_kept(wire, stream):
    rendered = fakes.render(wire, raw('{"n":1}', '{"n":1}'), stream=stream)
    for node in objects(rendered):
        node.update({key: "" for key in ("id", "call_id", "toolUseId") if node.get(key) in ("a", "b")})
    got = read(wire, rendered) if stream else adapter(wire)[0].parse(rendered)
    assert outcome(got) == ([{"n": 1}, {"n": 1}], [])
    assert len({c["id"] for c in got.tool_calls} - {""}) == 2


@pytest.mark.parametrize("wire", WIRES)
def test_an_event_sent_twice_never_adds_a_call(wire):
    events = fakes.render(wire, raw('{"n":1}', '{"n":2}'), stream=True)
    for part in objects(events):
        if "functionCall" in part:
            part["functionCall"]["id"] = f"id{part['functionCall']['args']['n']}"
    for at in range(len(events)):
        runnable = outcome(read(wire, events[: at + 1] + events[at:]))[0]
        assert runnable in ([{"n": 1}, {"n": 2}], [{"n": 1}], [{"n": 2}]), events[at]


@pytest.mark.parametrize("wire", [w for w in WIRES if w not in ("gemini", "mistral")])
def test_one_index_for_every_call(wire):
    events = fakes.render(wire, TWO_CALLS, stream=True)
    for node in objects(events):
        node.update({key: 0 for key in ("index", "output_index", "contentBlockIndex") if key in node})
    assert outcome(read(wire, events)) == ([{"amount": 10}, {"amount": 200}], [])


@pytest.mark.parametrize(("wire", "stream"), EVERYWHERE)
def test_unknown_fields_and_events_break_nothing(wire, stream):
    rendered = fakes.render(wire, TWO_CALLS, stream=stream)
    for node in list(objects(rendered)):
        if "amount" not in node:
            node["novel"] = ["x"]
    strange = [{"type": "novel.event", "delta": {"text": "x"}}, {"novelEvent": {}}, {}]
    got = (
        read(wire, [e for event in rendered for e in (*strange, event)]) if stream else adapter(wire)[0].parse(rendered)
    )
    assert got.text == "Paying."
    assert got.reasoning == "Think."
    assert outcome(got) == ([{"amount": 10}, {"amount": 200}], [])


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize(("status", "kind"), [(429, "rate_limit"), (503, "server")])
def test_an_error_inside_a_stream_raises(wire, status, kind):
    events = fakes.before_end(wire, fakes.render(wire, TWO_CALLS, stream=True))
    with pytest.raises(ProviderError) as caught:
        read(wire, [*events, fakes.render_error(wire, status, stream=True), "[DONE]"])
    assert caught.value.kind == kind


@pytest.mark.parametrize("wire", [w for w in WIRES if w not in ("gemini", "mistral")])
def test_a_surrogate_pair_split_between_events(wire):
    events = fakes.render(wire, raw('{"a":"x<>y"}', content="1234567<>"), stream=True)
    text = json.dumps(events).replace("<", "\\ud83d").replace(">", "\\ude00")
    got = read(wire, json.loads(text))
    assert got.text == "1234567😀"
    assert outcome(got) == ([{"a": "x😀y"}], [])


@pytest.mark.parametrize(("wire", "stream"), EVERYWHERE)
def test_limits_on_depth_and_number_of_calls(wire, stream):
    def nested(depth):
        return '{"a":' * depth + "1" + "}" * depth

    got = reply_from(wire, raw(nested(128), nested(129)), stream=stream)
    assert outcome(got) == ([json.loads(nested(128))], ["malformed"])
    with pytest.raises(ProviderError, match="1,024"):
        reply_from(wire, raw(*["{}"] * 1025, ids=map(str, range(1025))), stream=stream)


def chat(*fragments, finish="tool_calls"):
    """Chunks from (index, id, name, arguments)."""
    calls = [{"index": x, "id": i, "function": {"name": n, "arguments": a}} for x, i, n, a in fragments]
    return [*({"choices": [{"delta": {"tool_calls": [c]}}]} for c in calls), {"choices": [{"finish_reason": finish}]}]


def test_oversized_arguments_spoil_only_their_call():
    pieces = [(0, None, None, "x" * (1 << 20))] * 33
    events = chat((0, "a", "f", '{"a":"'), *pieces, (0, None, None, '"}'), (1, "b", "f", "{}"))
    got = read("openai-chat", events)
    assert outcome(got) == ([{}], ["malformed"])
    assert "32 MiB" in got.invalid_tool_calls[0]["error"]


def item(call_id, arguments="", **fields):
    return {
        "type": "function_call",
        "id": f"fc_{call_id}",
        "call_id": call_id,
        "name": "f",
        "arguments": arguments,
    } | fields


def responses(*steps, output=()):
    """Events from (kind, output_index, item) and (\"delta\", output_index, call id, text)."""
    events = [
        {"type": "response.function_call_arguments.delta", "output_index": x, "item_id": f"fc_{a}", "delta": rest[0]}
        if kind == "delta"
        else {"type": f"response.output_item.{kind}", "output_index": x, "item": a}
        for kind, x, a, *rest in steps
    ]
    return [*events, {"type": "response.completed", "response": {"output": list(output)}}]


def vertex(*pieces, finish="STOP"):
    events = [{"candidates": [{"content": {"parts": [{"functionCall": piece}]}}]} for piece in pieces]
    return [*events, {"candidates": [{"finishReason": finish}]}]


def at(path, more=False, **value):
    return {"partialArgs": [{"jsonPath": path, "willContinue": more, **value}], "willContinue": True}


def anthropic(*events):
    return [{"type": f"content_block_{kind}", "index": 0, **fields} for kind, fields in events] + [
        {"type": "message_stop"}
    ]


ONE = '{"n":1}'
TWO = '{"n":2}'
OPEN = {"name": "f", "willContinue": True}
N1 = {"n": 1}
N2 = {"n": 2}
USE = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
JSON_DELTA = {"type": "input_json_delta", "partial_json": '{"n":1'}
BEDROCK_START = {"contentBlockStart": {"start": {"toolUse": {"toolUseId": "a", "name": "f"}}}}
BEDROCK_STOP = {"messageStop": {"stopReason": "tool_use"}}
# fmt: off
ODD_STREAMS = {
    "closing chunk restates the call": ("openai-chat", chat((0, "a", "f", '{"n"'), (0, None, None, ":1}"), (0, "a", "f", ONE)), [N1], []),
    "restated without an index": ("mistral", chat((None, "a", "f", ONE), (None, "a", "f", ONE)), [N1], []),
    "twins without ids": ("openai-chat", chat((None, "", "f", ONE), (None, "", "f", ONE)), [N1, N1], []),
    "name after arguments": ("openai-chat", chat((0, None, None, ONE), (0, "a", "f", "")), [N1], []),
    "cumulative arguments": ("openai-chat", chat((0, "a", "f", '{"n":1'), (0, None, None, '{"n":12}')), [], ["malformed"]),
    "upper-case limit": ("openai-chat", chat((0, "a", "f", ""), finish="MAX_TOKENS"), [], ["cut_off"]),
    "whole reply as one event": ("openai-chat", [fakes.render("openai-chat", raw(ONE))], [N1], []),
    "closing response has an earlier call": ("openai-responses", responses(("added", 1, item("b")), output=[item("a", ONE), item("b", TWO)]), [N2, N1], []),
    "closing response has new ids": ("openai-responses", responses(("done", 0, item("a", ONE)), output=[item("z", ONE)]), [N1], []),
    "done has a new call id": ("openai-responses", responses(("added", 0, item("a")), ("done", 0, item("a", ONE) | {"call_id": "z"})), [N1], []),
    "done twice without a call id": ("openai-responses", responses(*[("done", 0, item("", ONE))] * 2), [N1], []),
    "announced and never finished": ("openai-responses", responses(("added", 0, item("a"))), [], ["cut_off"]),
    "arguments only when announced": ("openai-responses", responses(("added", 0, item("a", ONE))), [N1], []),
    "interleaved at one index": ("openai-responses", responses(("added", 0, item("a")), ("added", 0, item("b")), ("delta", 0, "a", ONE), ("delta", 0, "b", TWO)), [N1, N2], []),
    "delta of an unannounced call": ("openai-responses", responses(("added", 0, item("a")), ("delta", 1, "b", TWO)), [], ["cut_off"]),
    "text at a call's index": ("anthropic", anthropic(("start", {"content_block": USE}), ("delta", {"delta": JSON_DELTA}), ("delta", {"delta": {"type": "text_delta", "text": "0"}}), ("delta", {"delta": JSON_DELTA | {"partial_json": "}"}})), [N1], []),
    "input in the start": ("anthropic", anthropic(("start", {"content_block": USE | {"input": N1}})), [N1], []),
    "bedrock text at a call's index": ("bedrock", [BEDROCK_START, *({"contentBlockDelta": {"delta": d}} for d in ({"text": "0"}, {"toolUse": {"input": ONE}})), BEDROCK_STOP], [N1], []),
    "bedrock block never closed": ("bedrock", [BEDROCK_START, BEDROCK_STOP], [], ["cut_off"]),
    "closing event twice": ("gemini", [{"candidates": [{"content": {"parts": [{"functionCall": {"name": "f"}}]}, "finishReason": "STOP"}]}] * 2, [{}], []),
    "partial args": ("gemini", vertex(OPEN, at("$.a[0].s", True, stringValue="x"), at("$['b c']", boolValue=False), at("$.a[0].s", stringValue="é"), at("$.a[1]", numberValue=0), at("$.z", nullValue=None), {}), [{"a": [{"s": "xé"}, 0], "b c": False, "z": None}], []),
    "partial args restate the name": ("gemini", vertex(OPEN, OPEN | at("$.a", numberValue=1), OPEN | at("$.b", numberValue=2), {"name": "f"}), [{"a": 1, "b": 2}], []),
    "partial args after whole ones": ("gemini", vertex(OPEN | {"args": N1}, at("$.b", numberValue=2), {}), [{"n": 1, "b": 2}], []),
    "a string opens with no value": ("gemini", vertex(OPEN, at("$.a", True), at("$.a", stringValue="x"), {}), [{"a": "x"}], []),
    "a finished string comes again": ("gemini", vertex(OPEN, *[at("$.a", stringValue="10")] * 2, {}), [], ["cut_off"]),
    "two values for one path": ("gemini", vertex(OPEN, at("$.a", numberValue=1), at("$.a", numberValue=2), {}), [], ["cut_off"]),
    "a gap in an array": ("gemini", vertex(OPEN, at("$.a[999999999]", numberValue=1), {}, {"name": "f"}), [{}], ["cut_off"]),
    "partial args never closed": ("gemini", vertex(OPEN, at("$.a", numberValue=1)), [], ["cut_off"]),
    "partial args closed by the limit": ("gemini", vertex(OPEN, at("$.a", numberValue=1), {}, finish="MAX_TOKENS"), [], ["cut_off"]),
}
# fmt: on


@pytest.mark.parametrize(("wire", "events", "runnable", "faults"), ODD_STREAMS.values(), ids=ODD_STREAMS)
def test_odd_stream(wire, events, runnable, faults):
    assert outcome(read(wire, events)) == (runnable, faults)


def test_an_unknown_bedrock_block_and_a_gateways_zero_usage():
    body = {"output": {"message": {"content": [{"novel": "x"}, {"text": "Hi"}]}}}
    assert adapter("bedrock")[0].parse(body).text == "Hi"
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}}
    delta = {"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 5}}
    assert read("anthropic", [start, delta, {"type": "message_stop"}]).usage_metadata["total_tokens"] == 14


def test_another_wires_stream_is_not_an_empty_reply():
    with pytest.raises(ProviderError) as raised:
        get_adapter("openai-chat").parse_stream([{"type": "message-end"}, "[DONE]"])
    assert raised.value.kind == "incomplete_stream"
