"""The tests that every adapter must pass, for pytest. They go through its real transport to a loopback server."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import ClassVar, Literal

import pytest

from .._internal.json import JSON, encode
from ..chat_models import BaseChatModel, ModelSettings, init_chat_model
from ..errors import ProviderError
from ..messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, SystemMessage, ToolMessage, dumps, loads
from ..wire import Adapter
from ..wire.registry import adapter_for, get_adapter, providers, split_model_string
from .canned_server import CannedResponse, canned_server
from .fake_provider import FakeProvider
from .fake_script import CutStream, HttpError

__all__ = ["AdapterConformance", "Sent"]

_Entry = AIMessage | HttpError | CutStream
_SYSTEM = "You keep the books."
_QUESTION = "Pay Zoë 12.50, and look up invoice 7."
_SCHEMAS: dict[str, JSON] = {
    "pay": {
        "type": "object",
        "properties": {"payee": {"type": "string"}, "cents": {"type": "integer"}},
        "required": ["payee", "cents"],
    },
    "look_up": {
        "type": "object",
        "properties": {"invoices": {"type": "array", "items": {"type": "integer"}}},
        "required": ["invoices"],
    },
}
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
        transport: The model's `transport` setting.
    """

    model: ClassVar[str]
    tool_choices: ClassVar[Sequence[str]] = ("any", "none", "named")
    transport: ClassVar[Literal["sdk", "http"]] = "sdk"

    def read(self, body: JSON) -> Sent:
        """Return what a request body holds, going by the provider's documentation."""
        raise NotImplementedError(f"{type(self).__name__} must define read(self, body), which returns a Sent.")

    def render(self, reply: AIMessage, stream: bool) -> JSON | list[JSON] | bytes:
        """Return `reply` as a new wire sends it: JSON, a list of server-sent events, or the whole body's bytes."""
        raise NotImplementedError

    def violations(self, body: JSON) -> list[str]:
        """Return the reasons for which the provider would refuse `body`, beyond those that `FakeProvider` knows."""
        return []

    @pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
    @pytest.mark.parametrize("blocking", [True, False], ids=["sync", "async"])
    def test_two_turns_with_parallel_calls(self, stream: bool, blocking: bool) -> None:
        """Tools go out, two calls come back, a result and an error go out, and the answer comes back."""
        history: list[BaseMessage] = [SystemMessage(_SYSTEM), HumanMessage(_QUESTION)]
        script = [_two_calls(), AIMessage("Paid.")]
        ask = _ask if blocking else _ask_async
        with self._serving(script, stream) as (model, bodies):
            model = model.bind_tools(_TOOLS)
            reply = ask(model, history, stream)
            assert [(call["name"], call["args"]) for call in reply.tool_calls] == _CALLS
            assert reply.invalid_tool_calls == []
            assert reply.finish_reason == "tool_calls"
            answer = ask(model, [*history, reply, *_results(reply)], stream)
        assert answer.text == "Paid."
        assert answer.tool_calls == []
        assert answer.finish_reason == "stop"

        first, second = map(self.read, bodies)
        tools = {name: (f"Use {name}.", schema) for name, schema in _SCHEMAS.items()}
        assert first == Sent(system=_SYSTEM, user=[_QUESTION], tools=tools, tool_choice="auto", calls=[], results=[])
        assert second.system == _SYSTEM
        assert second.user == [_QUESTION]
        assert second.tools == tools
        _assert_calls_and_results_arrived(second)
        assert _call_ids(second) == [call["id"] for call in reply.tool_calls]

    def test_a_history_from_another_provider(self) -> None:
        """Ids that this provider may refuse are rewritten in call and result alike."""
        reply = _two_calls(ids=("toolu_" + "x" * 80, "functions.look_up:1"))
        history = [HumanMessage(_QUESTION), reply, *_results(reply)]
        with self._serving([AIMessage("Paid.")]) as (model, bodies):
            answer = model.bind_tools(_TOOLS).invoke(history)
        assert answer.text == "Paid."
        sent = self.read(bodies[0])
        _assert_calls_and_results_arrived(sent)
        first_id, second_id = _call_ids(sent)
        assert first_id != second_id

    def test_import_of_a_request(self) -> None:
        """A request's conversation is exported as it was, and after being stored it makes the same request again."""
        adapter = self._history_adapter()
        reply = _two_calls()
        history = [SystemMessage(_SYSTEM), HumanMessage(_QUESTION), reply, *_results(reply)]
        with self._serving([AIMessage("Paid.")]) as (model, bodies):
            model.bind_tools(_TOOLS).invoke(history)
        [request] = bodies
        imported = loads(dumps(adapter.import_messages(request)))
        assert [message.type for message in imported] == ["system", "human", "ai", "tool", "tool"]
        assert [(call["name"], call["args"]) for call in imported[2].tool_calls] == _CALLS
        assert self.read(request | adapter.export_messages(imported)) == self.read(request)

        with self._serving([AIMessage("Paid.")]) as (model, bodies):
            model.bind_tools(_TOOLS).invoke(imported)
        assert self.read(bodies[0]) == self.read(request)

    def test_export_repairs_nothing(self) -> None:
        """A call without a result gets none, and a result without a call stays a result."""
        adapter = self._history_adapter()
        stray = ToolMessage("Sent 1250.", tool_call_id="call00009", name="pay")
        history = [HumanMessage(_QUESTION), stray, _two_calls()]
        question, result, reply = adapter.import_messages(adapter.export_messages(history))
        assert (question.type, question.text) == ("human", _QUESTION)
        assert (result.type, result.text) == ("tool", "Sent 1250.")
        assert isinstance(reply, AIMessage)
        assert [(call["name"], call["args"]) for call in reply.tool_calls] == _CALLS

    def test_tool_choice(self) -> None:
        """Each form is sent if the provider obeys it, and otherwise the nearest one that it does."""
        choices = ("auto", "any", "none", "look_up")
        with self._serving([_two_calls()] * len(choices)) as (model, bodies):
            for choice in choices:
                model.bind_tools(_TOOLS, tool_choice=choice).invoke(_QUESTION)
        for choice, body in zip(choices, bodies, strict=True):
            sent = self.read(body)
            expected_choice, expected_tools = self._nearest_form(choice)
            assert sent.tool_choice == expected_choice, f"for tool_choice={choice!r}"
            assert list(sent.tools) == expected_tools, f"for tool_choice={choice!r}"

    def test_unfinished_replies_give_no_call(self) -> None:
        """A call that the token limit cut is invalid, and a stream without its end marker is an error."""
        cut_call = {"name": "pay", "args": '{"payee": "Zoë", "cents": 12', "id": "call00001"}
        at_token_limit = AIMessage(invalid_tool_calls=[cut_call], finish_reason="length")
        with self._serving([at_token_limit, CutStream(_two_calls())], stream=True) as (model, _):
            model = model.bind_tools(_TOOLS)
            reply = _ask(model, [HumanMessage(_QUESTION)], stream=True)
            with pytest.raises(ProviderError) as caught:
                list(model.stream(_QUESTION))
        assert reply.tool_calls == []
        assert reply.finish_reason == "length"
        assert caught.value.kind == "incomplete_stream"

    def test_http_errors(self) -> None:
        """Each is one request, since the SDK's own retries are off, and a `ProviderError` of the right kind."""
        kinds = {400: "bad_request", 401: "authentication", 429: "rate_limit", 500: "server"}
        with self._serving([HttpError(status) for status in kinds]) as (model, bodies):
            for status, kind in kinds.items():
                with pytest.raises(ProviderError) as caught:
                    model.invoke(_QUESTION)
                assert caught.value.status == status
                assert caught.value.kind == kind
        assert len(bodies) == len(kinds)

    def _history_adapter(self) -> Adapter:
        """Return the adapter under test, or skip the test if it has no import and export of its own."""
        is_prefix = ":" not in self.model and self.model in providers()  # `FakeProvider` then picks a model.
        adapter = get_adapter(self.model) if is_prefix else adapter_for(split_model_string(self.model)[0])
        # One that only inherits them from a built-in wire may have been written before they existed.
        is_built_in = type(adapter).__module__.startswith("toolcall.")
        outside_classes = [cls for cls in type(adapter).__mro__ if not cls.__module__.startswith("toolcall.")]
        if not is_built_in and not any("import_messages" in vars(cls) for cls in outside_classes):
            pytest.skip(f"{type(adapter).__name__} does not define import_messages and export_messages.")
        return adapter

    def _nearest_form(self, choice: str) -> tuple[str, list[str]]:
        """Return the `tool_choice` and the names of the tools that this provider should be sent for `choice`."""
        all_tools = list(_SCHEMAS)
        forced = "any" if "any" in self.tool_choices else "auto"
        match choice:
            case "auto":
                return "auto", all_tools
            case "any":
                return forced, all_tools
            case "none" if "none" in self.tool_choices:
                return "none", all_tools
            case "none":
                return "auto", []
            case name if "named" in self.tool_choices:
                return name, all_tools
            case name:
                return forced, [name]

    @contextmanager
    def _serving(self, script: Sequence[_Entry], stream: bool = False) -> Iterator[tuple[BaseChatModel, list[JSON]]]:
        """Yield a model aimed at a server that plays `script`, and a list that ends up with the request bodies."""
        bodies: list[JSON] = []
        settings: ModelSettings = {"api_key": "test", "max_retries": 0, "transport": self.transport}
        is_new_wire = type(self).render is not AdapterConformance.render
        if is_new_wire:
            responses = [self._canned_response(entry, stream) for entry in script]
            with canned_server(responses, bodies) as url:
                settings["base_url"] = url
                model = init_chat_model(self.model, **settings)
                with closing(model):
                    yield model, bodies
        else:
            with (
                FakeProvider(script) as fake,
                closing(fake.model(self.model, **settings)) as model,
            ):
                yield model, bodies
            for request in fake.requests:
                assert request.violations == []
                bodies.append(request.body)
        for body in bodies:
            assert list(self.violations(body)) == []

    def _canned_response(self, entry: _Entry, stream: bool) -> CannedResponse:
        if isinstance(entry, HttpError):
            return CannedResponse(entry.status, encode({"error": {"message": "Refused."}}))
        if isinstance(entry, CutStream):
            data = self._rendered_bytes(entry.reply, stream)
            return CannedResponse(200, data[: len(data) // 2])
        return CannedResponse(200, self._rendered_bytes(entry, stream))

    def _rendered_bytes(self, reply: AIMessage | str, stream: bool) -> bytes:
        if isinstance(reply, str):
            reply = AIMessage(reply)
        rendered = self.render(reply, stream)
        if isinstance(rendered, bytes):
            return rendered
        if isinstance(rendered, list):
            return b"".join(b"data: %b\n\n" % encode(event) for event in rendered)
        return encode(rendered)


def _two_calls(ids: tuple[str, str] = ("call00001", "call00002")) -> AIMessage:
    calls = [{"id": call_id, "name": name, "args": args} for call_id, (name, args) in zip(ids, _CALLS, strict=True)]
    return AIMessage(tool_calls=calls, finish_reason="tool_calls")


def _results(reply: AIMessage) -> list[ToolMessage]:
    """Return the results in the opposite order to the calls, as parallel tools may finish."""
    pay, look_up = reply.tool_calls
    return [
        ToolMessage("No such invoice.", tool_call_id=look_up["id"], status="error"),
        ToolMessage("Sent 1250.", tool_call_id=pay["id"]),
    ]


def _call_ids(sent: Sent) -> list[str]:
    return [call_id for call_id, _, _ in sent.calls]


def _assert_calls_and_results_arrived(sent: Sent) -> None:
    assert [(name, args) for _, name, args in sent.calls] == _CALLS
    pay_id, look_up_id = _call_ids(sent)
    assert sent.results == [(pay_id, "Sent 1250.", False), (look_up_id, "No such invoice.", True)]


def _ask(model: BaseChatModel, messages: list[BaseMessage], stream: bool) -> AIMessage:
    if stream:
        return _sum_of(list(model.stream(messages)))
    return model.invoke(messages)


def _ask_async(model: BaseChatModel, messages: list[BaseMessage], stream: bool) -> AIMessage:
    async def ask() -> AIMessage:
        if stream:
            return _sum_of([chunk async for chunk in model.astream(messages)])
        return await model.ainvoke(messages)

    return asyncio.run(ask())


def _sum_of(chunks: list[AIMessageChunk]) -> AIMessage:
    return reduce(add, chunks)
