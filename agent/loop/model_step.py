"""One model call, from the state to the reply that is stored."""

import copy
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple

from toolcall import AIMessage, BaseChatModel, BaseMessage, ProviderError, convert_to_messages
from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON
from toolcall.chat_models.calling import bound_options, stream_batches
from toolcall.chat_models.receipts import Receipts
from toolcall.messages.chunks import finished_reply, last_chunk
from toolcall.messages.types import all_calls
from toolcall.tools.forms import as_tools
from toolcall.wire.approvals import waiting_answers

from ..cache import CacheSlot
from ..hooks.pauses import Pause
from ..hooks.requests import ExtendedModelResponse, ModelRequest, ModelResponse, as_model, correction
from ..hooks.runtime import Runtime
from ..hooks.scope import RunHandle
from ..hooks.stack import wrap
from ..structured_output import Strategy, Verdict, as_strategy
from ..threads.events import StepEnded
from ..threads.steps import MODEL, Phase
from .admission import Admission
from .cancel_notes import with_cancel_notes
from .definition import Definition
from .empty_reply import is_empty_at_limit
from .model_request import as_response, build_request
from .offered import OfferedTools, Tools, by_name
from .overflow import explaining_overflow
from .reply_stream import ReplyStream
from .reporter import Reporter
from .sent_approvals import spending_approvals
from .step_result import StepResult


class _Reading(NamedTuple):
    """The structured answer that was read from a reply, and how."""

    verdict: Verdict
    strategy: Strategy[Any]


class ModelStep:
    """Calls the model through the wrappers. A wrapper may call it several times, but one response is kept.

    Attributes:
        stream: The chunks that the reader has been sent. They must be voided if the step is not stored.
    """

    def __init__(
        self,
        agent: Definition,
        run: RunHandle,
        runtime: Runtime[Any],
        admit: Admission,
        reporter: Reporter,
        offered: OfferedTools,
    ) -> None:
        self._agent = agent
        self._run = run
        self._log = run.log
        self._state = run.log.state
        self._mode = run.mode
        self._report_usage = run.report_usage
        self._runtime = runtime
        self._admit = admit
        self._offered = offered
        self._streams_chunks = reporter.wants("messages") and agent.stack.streams_chunks
        self.stream = ReplyStream(reporter, agent.stack.stream_filters, runtime, run.mode)

        self._has_made_request = False
        self._wrapper_updates: dict[str, JSON] = {}
        self._reply_ids: set[str] = set()
        self._tools_by_reply: dict[str | None, Tools] = {}
        self._readings: dict[str | None, _Reading] = {}

    async def run(self) -> StepResult:
        """Return the reply, or a correction if the provider rejected its model's call."""
        request = build_request(self._agent, self._state.values, self._runtime)
        handler = wrap(self._agent.stack.model_wrappers, self._call_model, self._check_wrapper_result, self._mode)
        try:
            response = await handler(request)
            response = await self._restore_answer(response)
            return await self._result(response)
        except ProviderError as error:
            if error.kind != "malformed_tool_call":
                raise
            self.stream.void_all()
            return await self._correction(error)

    def _check_wrapper_result(self, result: Any, label: str) -> ModelResponse[Any]:
        self._wrapper_updates.pop(label, None)  # That of an earlier try.
        response = as_response(result, label)
        if isinstance(result, ExtendedModelResponse) and result.command and result.command.update:
            self._wrapper_updates[label] = result.command.update
        return response

    # Inside the wrappers

    async def _call_model(self, request: ModelRequest) -> ModelResponse[Any]:
        if not isinstance(request, ModelRequest):
            raise TypeError(f"A wrap_model_call passed {request!r:.80} to its handler. Pass it the request.")
        model = as_model(request.model)
        tools = as_tools(request.tools)
        options: JSON = {"tools": tools, "tool_choice": request.tool_choice}
        strategy = as_strategy(request.response_format)
        if strategy is not None:
            strategy = strategy.for_model(model, with_tools=bool(tools))
            options = strategy.bind_options(tools, request.tool_choice)
        model = self._bind(model, options | request.model_settings)

        messages = list(request.messages)
        if request.system_message:
            messages.insert(0, request.system_message)
        reply = await self._reply(model, with_cancel_notes(convert_to_messages(messages)))
        self._tools_by_reply[reply.id] = by_name(tools)
        if strategy is None:
            return ModelResponse([reply])

        # The answer is read from the filtered reply, so that it holds nothing that a filter removes.
        verdict = strategy.read(await self._admit.message(reply))
        self._readings[reply.id] = _Reading(verdict, strategy)
        return verdict

    def _bind(self, model: BaseChatModel, options: JSON) -> BaseChatModel:
        # A fallback must not allow what the agent's own model forbids.
        bound = {**bound_options(self._agent.model), **bound_options(model)}
        restrictions = {name: bound[name] for name in ("strict", "parallel_tool_calls") if name in bound}
        options = restrictions | options
        if not options["tools"]:
            return model.bind(**options)
        tools = options.pop("tools")
        return model.bind_tools(tools, **options)

    async def _reply(self, model: BaseChatModel, messages: list[BaseMessage]) -> AIMessage:
        cache = self._agent.cache
        slot = None if cache is None else CacheSlot(cache, model, messages)
        receipts = Receipts()
        if slot and (reply := slot.get()):
            reply.id = self._unused_id(reply.id)
        else:
            await self._stop_if_cancelled(messages)
            async with spending_approvals(self._log, messages) as to_send:
                with explaining_overflow(to_send), receipts.kept():
                    reply = await self._live_reply(model, to_send)
            is_usable = not reply.invalid_tool_calls and not is_empty_at_limit(reply)
            if slot and is_usable and "cached" not in reply.response_metadata:
                slot.put(reply)
        await self._report_usage(reply, receipts.calls_for(reply), self._mode)
        return reply

    async def _stop_if_cancelled(self, messages: list[BaseMessage]) -> None:
        """The run has looked before this step. Look again before a retry, and before the provider may make a call."""
        is_retry = self._has_made_request
        self._has_made_request = True
        if (is_retry or waiting_answers(messages)) and await self._run.look_for_cancellation():
            raise Pause

    async def _live_reply(self, model: BaseChatModel, messages: list[BaseMessage]) -> AIMessage:
        config = {"reserved_call_ids": self._state.call_owners}
        if self._streams_chunks:
            return await self._streamed_reply(model, messages, config)
        invoke = model.invoke if self._mode.blocking else model.ainvoke
        reply: AIMessage = await resolve(invoke(messages, config))
        reply.id = self._unused_id(reply.id)
        return reply

    async def _streamed_reply(self, model: BaseChatModel, messages: list[BaseMessage], config: JSON) -> AIMessage:
        draft = None
        reply = None
        try:
            async with aclosing(stream_batches(model, messages, config, self._mode)) as batches:
                async for batch in batches:
                    if draft is None:
                        draft = self.stream.begin(self._unused_id(batch[0].id))
                    reply = finished_reply(batch[-1])
                    if reply:
                        reply.id = draft.id
                        batch[-1] = last_chunk(AIMessage())  # Stream filters learn of the end, but not the reply.
                    await self.stream.send(draft, batch)
        except BaseException:
            if draft is not None:
                self.stream.void(draft)  # Now, since a retry may be a long wait away.
            raise
        assert reply is not None
        return reply

    def _unused_id(self, message_id: str | None) -> str:
        """A reply must never replace an earlier message, though hosts and caches repeat their ids."""
        if not message_id or message_id in self._reply_ids or message_id in self._state.message_ids:
            message_id = self._admit.new_id()
        self._reply_ids.add(message_id)
        return message_id

    # Outside the wrappers

    async def _restore_answer(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        """A wrapper that rebuilds a response may leave its answer out, which is then read again from the reply."""
        reply = _reply_in(response)
        reading = self._readings.get(reply.id)
        if reading is None or reading.verdict is response or response.structured_response is not None:
            return response

        verdict = reading.strategy.read(await self._admit.message(reply))
        from_first_reading = reading.verdict.result[1:]
        for message in response.result:
            if message is not reply and message not in from_first_reading:
                verdict.result.append(message)
        return verdict

    async def _result(self, response: ModelResponse[Any]) -> StepResult:
        reply = _reply_in(response)
        messages = await self._admit_messages(response.result)
        update: JSON = {"messages": messages}
        is_accepted = isinstance(response, Verdict) and response.accepted
        if is_accepted or response.structured_response is not None:
            update["structured_response"] = response.structured_response
        later_updates = [await self._admit.update(given) for given in self._wrapper_updates.values()]

        rejection = response.rejected if isinstance(response, Verdict) else None
        if rejection is not None:
            invalid_reply_count = self._state.invalid_reply_count + 1
        elif all_calls(reply):
            invalid_reply_count = self._state.invalid_reply_count  # The tools step finds out whether they are usable.
        else:
            invalid_reply_count = 0

        offered = self._offered.remember(self._tools_for(reply))
        following = self._agent.stack.following(MODEL)
        return StepResult(
            StepEnded(MODEL, update, following, offered=offered, invalid_reply_count=invalid_reply_count),
            later_updates=later_updates,
            invalid_reply=rejection,
            stream_messages=partial(self.stream.finish, messages),
        )

    async def _admit_messages(self, given: list[BaseMessage]) -> list[BaseMessage]:
        copies = [copy.copy(message) for message in convert_to_messages(given)]
        for message in copies:
            if message.id in self._state.message_ids:
                message.id = None
            if isinstance(message, AIMessage):
                message.name = self._agent.name or message.name

        update = await self._admit.update({"messages": copies})
        messages: list[BaseMessage] = update["messages"]
        self.stream.reconcile(messages)
        for message in messages:
            if self.stream.was_voided(message.id):
                message.id = self._admit.new_id()
        return messages

    def _tools_for(self, reply: AIMessage) -> Tools | None:
        """Return the tools that were offered for `reply`; for one that a wrapper wrote, those of the latest call."""
        if reply.id in self._tools_by_reply:
            return self._tools_by_reply[reply.id]
        return next(reversed(self._tools_by_reply.values()), None)

    async def _correction(self, error: ProviderError) -> StepResult:
        message = correction(f"Your tool call was rejected and did not run. Fix it and try again. {error}")
        update = await self._admit.update({"messages": [message]})
        following = self._agent.stack.first(Phase.BEFORE_MODEL)
        event = StepEnded(MODEL, update, following, invalid_reply_count=self._state.invalid_reply_count + 1)
        return StepResult(event, invalid_reply=error)


def _reply_in(response: ModelResponse[Any]) -> AIMessage:
    reply = response.reply
    assert reply is not None  # `as_response` has checked this.
    return reply
