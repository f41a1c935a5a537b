"""One model call, from the state to the stored reply."""

import copy
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from toolcall import AIMessage, BaseChatModel, BaseMessage, BaseTool, ProviderError, convert_to_messages
from toolcall._internal.concurrency import resolve
from toolcall._internal.json import JSON
from toolcall._internal.mode import Mode
from toolcall.chat_models.calling import bound_options, stream_batches
from toolcall.messages.chunks import finished_reply, last_chunk
from toolcall.messages.types import all_calls
from toolcall.tools.forms import as_tools

from ..cache import request_key
from ..hooks.requests import ExtendedModelResponse, ModelRequest, ModelResponse, as_model, correction
from ..structured_output import Verdict, as_strategy
from ..threads.schema import detached
from .reply_stream import ReplyStream

if TYPE_CHECKING:
    from .run import Run


class _Offered(BaseException):
    """Carries a request's tools out through the wrappers, in place of a reply."""


class ModelStep:
    """Calls the model through the wrappers, and commits what comes out."""

    def __init__(self, run: "Run") -> None:
        self.run, self.stream = run, ReplyStream(run)
        self.updates: dict[str, JSON] = {}
        self.ids: set[str] = set()
        self.offered: dict[Any, dict[str, BaseTool]] = {}
        self.verdicts: dict[Any, tuple[Verdict, Any]] = {}

    async def __call__(self) -> None:
        """Run the step."""
        run = self.run
        try:
            response = await self._wrapped(self._call, run.journal.values)
            await self._commit(await self._judged(response) if self.verdicts else response)
        except ProviderError as error:
            self.stream.void()
            if error.kind != "malformed_tool_call":
                raise
            told = correction(f"Your tool call was rejected and did not run. Fix it and try again. {error}")
            update = await run.admit.update({"messages": [told]})
            await run.commit("model", update, run.agent.stack.first("before_model"), strike=error)
        except BaseException:
            self.stream.void()
            raise

    async def tools_on_offer(self) -> dict[str, BaseTool]:
        """The tools that the wrappers gave the last reply, found again without calling the model."""

        async def look(request: ModelRequest) -> None:
            raise _Offered(_by_name(as_tools(request.tools)))

        values, reply = self.run.journal.values, self.run.journal.last_reply()
        try:
            await self._wrapped(look, {**values, "messages": values["messages"][: values["messages"].index(reply)]})
        except _Offered as offered:
            return dict(offered.args[0])
        return {}

    async def _wrapped(self, innermost: Any, values: JSON) -> Any:
        run, agent = self.run, self.run.agent
        request: ModelRequest = ModelRequest(
            model=agent.model,
            messages=values["messages"].copy(),
            system_message=agent.system_message,
            tools=agent.tools.copy(),
            response_format=agent.response_format,
            state=detached(values),
            runtime=run.runtime,
        )
        return await agent.stack.wrap("wrap_model_call", innermost, self._checked, run.blocking)(request)

    def _checked(self, result: Any, label: str) -> ModelResponse[Any]:
        self.updates.pop(label, None)  # That of an earlier try.
        if isinstance(result, ExtendedModelResponse):
            if result.command is not None and result.command.goto:
                raise ValueError(f'{label} cannot jump. Return "jump_to" from after_model instead.')
            if result.command and result.command.update:
                self.updates[label] = result.command.update
            result = result.model_response
        if isinstance(result, AIMessage):
            return ModelResponse([result])
        if not isinstance(result, ModelResponse) or result.reply is None:
            raise TypeError(f"{label} returned {result!r:.80}. Return what handler(request) gives, or an AIMessage.")
        return result

    async def _call(self, request: ModelRequest) -> ModelResponse[Any]:
        if not isinstance(request, ModelRequest):
            raise TypeError(f"A wrap_model_call passed {request!r:.80} to its handler. Pass it the request.")
        model, tools = as_model(request.model), as_tools(request.tools)
        options: JSON = {"tools": tools, "tool_choice": request.tool_choice}
        if strategy := as_strategy(request.response_format):
            strategy = strategy._choose(model, bool(tools))
            options = strategy._request(tools, request.tool_choice)
        bound = {
            **bound_options(self.run.agent.model),
            **bound_options(model),
        }  # A fallback must not allow what the first forbade.
        kept: JSON = {name: bound[name] for name in ("strict", "parallel_tool_calls") if name in bound}
        options = {**kept, **options, **request.model_settings}
        model = model.bind_tools(options.pop("tools"), **options) if options["tools"] else model.bind(**options)
        messages = convert_to_messages([*filter(None, [request.system_message]), *request.messages])
        reply = await self._reply(model, messages)
        self.offered[reply.id] = _by_name(tools)
        if strategy is None:
            return ModelResponse([reply])
        # The answer is read from the filtered reply, so that it holds nothing that a filter removes.
        verdict = strategy._read(await self.run.admit.message(reply))
        self.verdicts[reply.id] = verdict, strategy
        return verdict

    async def _reply(self, model: BaseChatModel, messages: list[BaseMessage]) -> AIMessage:
        run, cache = self.run, self.run.agent.cache
        key = cache and request_key(model, messages)
        config = {"reserved_call_ids": run.journal.call_owners}
        reply = cache._get(key) if cache else None
        if reply is None and "messages" in run.channel.modes and run.agent.stack.streams_chunks:
            reply = await self._streamed(model, messages, config)
        else:
            reply = reply or await resolve((model.invoke if run.blocking else model.ainvoke)(messages, config))
            reply.id = self._unused(reply.id)
        if cache and not reply.invalid_tool_calls and "cached" not in reply.response_metadata:
            cache._put(key, reply, model)
        await run.report_usage(reply, run.blocking)
        return reply

    async def _streamed(self, model: BaseChatModel, messages: list[BaseMessage], config: JSON) -> AIMessage:
        attempt = None
        try:
            async with aclosing(stream_batches(model, messages, config, Mode.of(bool(self.run.blocking)))) as batches:
                async for batch in batches:
                    attempt = attempt or self.stream.begin(self._unused(batch[0].id))
                    if reply := finished_reply(batch[-1]):
                        reply.id, batch[-1] = attempt.id, last_chunk(AIMessage())
                    await self.stream.send(attempt, batch)
        except BaseException:
            if attempt is not None:
                self.stream.abandon(attempt)  # Now, since a retry may be a long wait away.
            raise
        assert reply is not None
        return reply

    def _unused(self, message_id: str | None) -> str:
        """A reply must never replace an earlier message, though hosts and caches repeat their ids."""
        if not message_id or message_id in self.ids or message_id in self.run.journal.message_ids:
            message_id = self.run.admit.new_id()
        self.ids.add(message_id)
        return message_id

    async def _judged(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        """A wrapper that rebuilds a response may leave its answer out, which is then read again from the reply."""
        assert response.reply is not None
        verdict, strategy = self.verdicts.get(response.reply.id, (None, None))
        if verdict is None or verdict is response or response.structured_response is not None:
            return response
        again: Verdict = strategy._read(await self.run.admit.message(response.reply))  # type: ignore[union-attr]
        again.result += [m for m in response.result if m is not response.reply and m not in verdict.result[1:]]
        return again

    async def _commit(self, response: ModelResponse[Any]) -> None:
        run, journal = self.run, self.run.journal
        assert response.reply is not None
        offered = self.offered.get(response.reply.id, next(reversed(self.offered.values()), None))
        verdict = response if isinstance(response, Verdict) else None
        messages = [copy.copy(message) for message in convert_to_messages(response.result)]
        for message in messages:
            message.id = None if message.id in journal.message_ids else message.id
            if isinstance(message, AIMessage):
                message.name = run.agent.name or message.name
        update = await run.admit.update({"messages": messages})
        messages = update["messages"]
        self.stream.reconcile(messages)
        for message in messages:
            message.id = run.admit.new_id() if self.stream.is_void(message.id) else message.id
        if response.structured_response is not None or (verdict and verdict.accepted):
            update["structured_response"] = response.structured_response
        extra = [await run.admit.update(update) for update in self.updates.values()]
        run.dynamic_tools = offered or {}
        # After a pause, the agent's own tool must not run in place of a wrapper's of the same name.
        replaced = any(run.agent.tools_by_name.get(name, tool) is not tool for name, tool in run.dynamic_tools.items())
        if replaced != journal.notes["run"].get("model", {}).get("replaced_tools", False):
            journal.record("note", owner="model", scope="run", key="replaced_tools", value=replaced)
        narrowed = offered is not None and offered.keys() != run.agent.tools_by_name.keys()
        await run.commit(
            "model",
            update,
            run.agent.stack.following("model"),
            extra=extra,
            strike=verdict.rejected if verdict else None,
            strikes=journal.strikes if all_calls(response.reply) else 0,
            show=lambda: self.stream.finish(messages),
            offered=list(offered or ()) if narrowed else None,
        )


def _by_name(tools: list[BaseTool | JSON]) -> dict[str, BaseTool]:
    return {tool.name: tool for tool in tools if isinstance(tool, BaseTool)}
