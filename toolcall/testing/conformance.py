"""The tests that every adapter must pass, for pytest. They go through its real transport to a loopback server."""

import asyncio
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import reduce
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import add
from typing import Any, ClassVar

import pytest

from .._internal.json import JSON, encode
from ..chat_models import BaseChatModel, init_chat_model
from ..errors import ProviderError
from ..messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from .fake_provider import CutStream, FakeProvider, HttpError

__all__ = ["AdapterConformance", "Sent"]

_Entry = AIMessage | HttpError | CutStream
_SYSTEM, _QUESTION = "You keep the books.", "Pay Zoë 12.50, and look up invoice 7."
_FIELDS: dict[str, JSON] = {
    "pay": {"payee": {"type": "string"}, "cents": {"type": "integer"}},
    "look_up": {"invoices": {"type": "array", "items": {"type": "integer"}}},
}
_SCHEMAS = {name: {"type": "object", "properties": each, "required": list(each)} for name, each in _FIELDS.items()}
_TOOLS = [{"name": name, "description": f"Use {name}.", "input_schema": schema} for name, schema in _SCHEMAS.items()]
_CALLS = [("pay", {"payee": 'Zoë "Z" 🙂\n', "cents": 1250}), ("look_up", {"invoices": [7]})]


@dataclass
class Sent:
    """What a request body says, read by your own code and not by the adapter's.

    Attributes:
        system: The system prompt.
        user: The text of each user turn.
        tools: Each tool's `(description, schema)`, by its name.
        tool_choice: `"auto"` (also when there is none), `"any"`, `"none"`, or a tool's name.
        calls: The `(id, name, arguments)` of each call in the history.
        results: The `(call id, text, is_error)` of each result.
    """

    system: str
    user: list[str]
    tools: dict[str, tuple[str, JSON]]
    tool_choice: str
    calls: list[tuple[str, str, JSON]]
    results: list[tuple[str, str, bool]]


@pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
class AdapterConformance:
    """Subclass this as `Test...`, set `model`, and define `read`. For a wire that is new, define `render` as well.

    Attributes:
        model: A model string of the provider under test.
        tool_choices: The forms of `tool_choice` that the provider obeys.
    """

    model: ClassVar[str]
    tool_choices: ClassVar[Sequence[str]] = ("any", "none", "named")

    def read(self, body: JSON) -> Sent:
        """Say what a request body holds, going by the provider's documentation."""
        raise NotImplementedError(f"{type(self).__name__} must define read(self, body), which returns a Sent.")

    def render(self, reply: AIMessage, stream: bool) -> JSON | list[JSON] | bytes:
        """`reply` as a new wire sends it: JSON, a list of server-sent events, or the bytes of the whole response."""
        raise NotImplementedError

    def violations(self, body: JSON) -> list[str]:
        """The reasons for which the provider would refuse `body`, beyond those that `FakeProvider` knows."""
        return []

    @pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
    @pytest.mark.parametrize("blocking", [True, False], ids=["sync", "async"])
    def test_two_turns_with_parallel_calls(self, stream: bool, blocking: bool) -> None:
        """Tools go out, two calls come back, a result and an error go out, and the answer comes back."""
        history: list[BaseMessage] = [SystemMessage(_SYSTEM), HumanMessage(_QUESTION)]
        with self._serving([_calling("call00001", "call00002"), AIMessage("Paid.")], stream) as (model, bodies):
            model = model.bind_tools(_TOOLS)
            reply = _ask(model, history, stream, blocking)
            assert [(call["name"], call["args"]) for call in reply.tool_calls] == _CALLS
            assert (reply.invalid_tool_calls, reply.finish_reason) == ([], "tool_calls")
            answer = _ask(model, [*history, reply, *_results(reply)], stream, blocking)
        assert (answer.text, answer.tool_calls, answer.finish_reason) == ("Paid.", [], "stop")
        first, second = map(self.read, bodies)
        tools = {name: (f"Use {name}.", schema) for name, schema in _SCHEMAS.items()}
        assert first == Sent(_SYSTEM, [_QUESTION], tools, "auto", [], [])
        assert (second.system, second.user, second.tools) == (_SYSTEM, [_QUESTION], tools)
        assert _paired_ids(second) == [call["id"] for call in reply.tool_calls]

    def test_a_history_from_another_provider(self) -> None:
        """Ids that this provider may refuse are rewritten in call and result alike."""
        reply = _calling("toolu_" + "x" * 80, "functions.look_up:1")
        with self._serving([AIMessage("Paid.")]) as (model, bodies):
            assert model.bind_tools(_TOOLS).invoke([HumanMessage(_QUESTION), reply, *_results(reply)]).text == "Paid."
        assert len(set(_paired_ids(self.read(bodies[0])))) == 2

    def test_tool_choice(self) -> None:
        """Each form is sent if the provider obeys it, and otherwise the nearest one that it does."""
        choices = ("auto", "any", "none", "look_up")
        with self._serving([_calling("call00001", "call00002")] * len(choices)) as (model, bodies):
            for choice in choices:
                model.bind_tools(_TOOLS, tool_choice=choice).invoke(_QUESTION)
        auto, forced, none, named = [(sent.tool_choice, list(sent.tools)) for sent in map(self.read, bodies)]
        both, any_or_auto = list(_SCHEMAS), "any" if "any" in self.tool_choices else "auto"
        assert (auto, forced) == (("auto", both), (any_or_auto, both))
        assert none == (("none", both) if "none" in self.tool_choices else ("auto", []))
        assert named == (("look_up", both) if "named" in self.tool_choices else (any_or_auto, ["look_up"]))

    def test_unfinished_replies_give_no_call(self) -> None:
        """A call that the token limit cut is invalid, and a stream without its end marker is an error."""
        call = {"name": "pay", "args": '{"payee": "Zoë", "cents": 12', "id": "call00001"}
        script: list[_Entry] = [AIMessage(invalid_tool_calls=[call], finish_reason="length")]
        with self._serving([*script, CutStream(_calling("call00001", "call00002"))], True) as (model, _):
            reply = _ask(model.bind_tools(_TOOLS), [HumanMessage(_QUESTION)], True, True)
            with pytest.raises(ProviderError) as caught:
                list(model.bind_tools(_TOOLS).stream(_QUESTION))
        assert (reply.tool_calls, reply.finish_reason) == ([], "length")
        assert caught.value.kind == "incomplete_stream"

    def test_http_errors(self) -> None:
        """Each is one request, since the SDK's own retries are off, and a `ProviderError` of the right kind."""
        kinds = {400: "bad_request", 401: "authentication", 429: "rate_limit", 500: "server"}
        with self._serving([HttpError(status) for status in kinds]) as (model, bodies):
            for status, kind in kinds.items():
                with pytest.raises(ProviderError) as caught:
                    model.invoke(_QUESTION)
                assert (caught.value.status, caught.value.kind) == (status, kind)
        assert len(bodies) == len(kinds)

    @contextmanager
    def _serving(self, script: Sequence[_Entry], stream: bool = False) -> Iterator[tuple[BaseChatModel, list[JSON]]]:
        """A model aimed at a server that plays `script`, and a list that ends up with the request bodies."""
        bodies: list[JSON] = []
        if type(self).render is AdapterConformance.render:
            with FakeProvider(script) as fake, closing(fake.model(self.model, max_retries=0)) as model:
                yield model, bodies
            assert [found for request in fake.requests for found in request.violations] == []
            bodies += [request.body for request in fake.requests]
        else:
            with _plain_server([self._response(entry, stream) for entry in script], bodies) as url:
                model = init_chat_model(self.model, base_url=url, api_key="test", max_retries=0)
                with closing(model):
                    yield model, bodies
        assert [found for body in bodies for found in self.violations(body)] == []

    def _response(self, entry: _Entry, stream: bool) -> tuple[int, bytes]:
        if isinstance(entry, HttpError):
            return entry.status, encode({"error": {"message": "Refused."}})
        reply = entry.reply if isinstance(entry, CutStream) else entry
        data = self.render(AIMessage(reply) if isinstance(reply, str) else reply, stream)
        if isinstance(data, list):
            data = b"".join(b"data: %b\n\n" % encode(event) for event in data)
        data = data if isinstance(data, bytes) else encode(data)
        return 200, data[: len(data) // 2] if isinstance(entry, CutStream) else data


def _calling(*ids: str) -> AIMessage:
    calls = [{"id": call_id, "name": name, "args": args} for call_id, (name, args) in zip(ids, _CALLS, strict=True)]
    return AIMessage(tool_calls=calls, finish_reason="tool_calls")


def _results(reply: AIMessage) -> list[ToolMessage]:
    """In the opposite order to the calls, as parallel tools may finish."""
    paid, looked_up = (call["id"] for call in reply.tool_calls)
    failed = ToolMessage("No such invoice.", tool_call_id=looked_up, status="error")
    return [failed, ToolMessage("Sent 1250.", tool_call_id=paid)]


def _paired_ids(sent: Sent) -> list[str]:
    """Check that the calls and their results arrived, and give their ids."""
    assert [(name, args) for _, name, args in sent.calls] == _CALLS
    paid, looked_up = (call_id for call_id, _, _ in sent.calls)
    assert sent.results == [(paid, "Sent 1250.", False), (looked_up, "No such invoice.", True)]
    return [paid, looked_up]


def _ask(model: BaseChatModel, messages: list[BaseMessage], stream: bool, blocking: bool) -> AIMessage:
    async def ask() -> Any:
        return [chunk async for chunk in model.astream(messages)] if stream else await model.ainvoke(messages)

    answer: Any = (model.stream if stream else model.invoke)(messages) if blocking else asyncio.run(ask())
    reply: AIMessage = reduce(add, answer) if stream else answer
    return reply


@contextmanager
def _plain_server(responses: list[tuple[int, bytes]], bodies: list[JSON]) -> Iterator[str]:
    """Answers any POST with the next of `responses`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, data = responses[min(len(bodies), len(responses)) - 1]
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json" if data.startswith(b"{") else "text/event-stream")
            self.end_headers()
            self.wfile.write(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
