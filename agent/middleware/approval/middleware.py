"""Has a person decide on a call before it runs."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from itertools import compress
from typing import Any, Literal, TypedDict, TypeVar, cast

from toolcall import BaseTool, ToolMessage, convert_to_messages
from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages import ToolCall
from toolcall.tools.execution import check_arguments
from toolcall.wire.names import digest

from ...hooks.bridge import Handler
from ...hooks.middleware import AgentMiddleware, inline, require_tools
from ...hooks.pauses import Pause, WouldRun, interrupt, rehearsal
from ...hooks.requests import Command, ToolCallRequest
from ...threads.interrupts import Review

T = TypeVar("T")
Decision = Literal["approve", "edit", "reject", "respond"]
DECISIONS: list[Decision] = ["approve", "edit", "reject", "respond"]
_EARLIER_FLAGS: dict[str, list[Decision]] = {
    "allow_accept": ["approve"],
    "allow_edit": ["edit"],
    "allow_respond": ["reject", "respond"],
}
# For each gate that a call has come through, by the call's idempotency key: what was approved there, if anything.
_passed: ContextVar[Mapping[tuple["HumanInTheLoopMiddleware", object], ToolCall | None]] = ContextVar("passed")


class InterruptOnConfig(TypedDict, total=False):
    """How one tool is reviewed.

    Attributes:
        allowed_decisions: By default all four.
        description: A text, or `f(tool_call, state, runtime)` that gives one.
        args_schema: A JSON Schema that edited arguments must fit, beside the tool's own.
        when: `f(request)` that says whether this call needs review.
    """

    allowed_decisions: list[Decision]
    description: str | Callable[..., Any]
    args_schema: JSON
    when: Callable[[ToolCallRequest], Any]


class HumanInTheLoopMiddleware(AgentMiddleware[Any, Any]):
    """Pauses before the tools in `interrupt_on`. No jump, retry or other wrapper gets past the gate.

    Args:
        interrupt_on: For each tool's name, `True`, `False` or an `InterruptOnConfig`.
        description_prefix: Starts the description of a call that has none of its own.
        edit_notice: Starts the result of an edited call, so that the model knows of the edit. `None` leaves it out.
        interrupt_mode: `"batched"` asks once for a whole reply, none of whose calls runs before the answer.
            `"per_call"` asks about each, and lets the others run.
        dynamic_tools: Names in `interrupt_on` of tools that middleware adds later, which cannot be checked now.
    """

    tool_layer = 1

    def __init__(
        self,
        interrupt_on: Mapping[str, bool | InterruptOnConfig | Mapping[str, Any]],
        *,
        description_prefix: str = "Tool execution requires approval",
        edit_notice: str | None = "A reviewer edited this call.",
        interrupt_mode: Literal["batched", "per_call"] = "batched",
        dynamic_tools: Sequence[str] = (),
    ) -> None:
        if interrupt_mode not in ("batched", "per_call"):
            raise ValueError(f'interrupt_mode is "batched" or "per_call", not {interrupt_mode!r}.')
        self.interrupt_on = {name: _config(name, given) for name, given in interrupt_on.items() if given is not False}
        self.description_prefix, self.edit_notice, self.interrupt_mode = description_prefix, edit_notice, interrupt_mode
        self._must_exist = [name for name in interrupt_on if name not in dynamic_tools]

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """A misspelt name would leave a tool unguarded."""
        require_tools(f"{self.name}'s interrupt_on", self._must_exist, tools)

    @inline
    async def screen_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        """Review the call that the model made, before any wrapper can act on it."""
        if request.tool_call not in request.batch:  # Edited at a gate further out.
            handler = partial(self.wrap_tool_call, handler=handler)
        batch = request.batch if self.interrupt_mode == "batched" else [request.tool_call]
        if not (calls := [call for call in batch if call["name"] in self.interrupt_on]):
            return await self._let_through(None, request, handler)
        tools = {tool.name: tool for tool in (*request.runtime.tools, request.tool) if tool is not None}
        siblings = [request.override(tool_call=call, tool=tools.get(call["name"])) for call in calls]

        async def choose() -> list[bool]:
            return [(checked := _checked(s)) is not None and await self._needs_review(checked) for s in siblings]

        gated = list(compress(siblings, await self._once(request, f"batch/{_fingerprint(calls)}", choose)))
        for sibling, decision in zip(gated, await self._ask(gated) if gated else [], strict=True):
            if sibling.tool_call["id"] == request.runtime.tool_call_id:
                return await self._act(decision, request, handler, sibling.tool_call)
        return await self._let_through(None, request, handler)

    @inline
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        """Review the call again if a wrapper has made it a different one."""
        if request.tool is not None and request.tool.name != request.tool_call["name"]:
            request = request.override(tool_call={**request.tool_call, "name": request.tool.name}, tool=request.tool)
        call, approved = request.tool_call, _passed.get({}).get((self, request.runtime.idempotency_key))
        # A wrapper may add arguments to an approved call. Any other change needs a review of its own.
        is_as_approved = (
            approved and approved["name"] == call["name"] and approved["args"].items() <= call["args"].items()
        )
        if not is_as_approved and call["name"] in self.interrupt_on:
            if (checked := _checked(request)) is None:
                # A bad call goes back to the model, not to a person. But a wrapper further in may yet mend it.
                with suppress(WouldRun), rehearsal():
                    return await handler(request)
            if checked is None or await self._needs_review(checked):
                return await self._act((await self._ask([request]))[0], request, handler, call)
        return await self._let_through(approved, request, handler)

    async def _let_through(self, approved: ToolCall | None, request: ToolCallRequest, handler: Handler) -> Any:
        token = _passed.set({**_passed.get({}), (self, request.runtime.idempotency_key): copy.deepcopy(approved)})
        try:
            return await handler(request)
        finally:
            _passed.reset(token)

    async def _needs_review(self, request: ToolCallRequest) -> bool:
        when = self.interrupt_on[request.tool_call["name"]].get("when")

        async def judge() -> bool:
            return when is None or bool(await request.runtime.call(when, request))

        return when is None or await self._once(request, _fingerprint([request.tool_call]), judge)

    async def _once(self, request: ToolCallRequest, key: str, find: Callable[[], Awaitable[T]]) -> T:
        """What `find` first gave, so that parallel calls agree, and a rejection stands if `when` changes its mind."""
        notes = request.runtime.notes(self, "run")
        if key not in notes:
            found = await find()
            with notes.lock:
                if key not in notes:
                    notes[key] = found
        return notes[key]  # type: ignore[no-any-return]

    async def _ask(self, requests: list[ToolCallRequest], *, may_edit: bool = True) -> list[JSON]:
        key = f"{self.name}/{may_edit}/{_fingerprint([request.tool_call for request in requests])}"
        with suppress(Pause):  # A description may be costly, and is not needed once there is an answer.
            return list(interrupt(None, key=key))
        actions, configs, reviews = [], [], []
        for request in requests:
            call, config = request.tool_call, self.interrupt_on[request.tool_call["name"]]
            allowed = [kind for kind in config["allowed_decisions"] if may_edit or kind != "edit"] or ["reject"]
            limits: Any = without_none(allowed_decisions=allowed, args_schema=config.get("args_schema"))
            actions.append({"name": call["name"], "args": call["args"], "description": await self._describe(request)})
            configs.append({"action_name": call["name"], **limits})
            parameters = {"parameters": request.tool.parameters} if request.tool and "edit" in allowed else {}
            reviews.append({"tool_call_id": call["id"], "name": call["name"], **limits, **parameters})
        value: JSON = {"action_requests": actions, "review_configs": configs}
        if self.interrupt_mode == "per_call":
            value = {"type": "tool_approval", "tool_call_id": reviews[0]["tool_call_id"], **actions[0]}
        return list(interrupt(value, key=key, reviews=cast("list[Review]", reviews)))

    async def _describe(self, request: ToolCallRequest) -> str:
        call = request.tool_call
        description = self.interrupt_on[call["name"]].get("description")
        if not callable(description):
            return description or f"{self.description_prefix}\n\nTool: {call['name']}\nArgs: {call['args']}"
        given = {"tool_call": call, "state": request.state, "runtime": request.runtime}
        names = list(inspect.signature(description).parameters)
        return str(await request.runtime.call(description, *map(given.get, names if {*names} == {*given} else given)))

    async def _act(self, decision: JSON, request: ToolCallRequest, handler: Handler, reviewed: ToolCall) -> Any:
        call = request.tool_call
        if decision["type"] == "approve":
            return await self._let_through(reviewed, request, handler)
        if decision["type"] == "respond":
            return ToolMessage(decision["message"], tool_call_id=call["id"], name=call["name"])
        if decision["type"] == "reject":
            reason = f" Their reason: {decision['message']}" if decision["message"] else ""
            text = (
                f"A reviewer rejected this call to {call['name']}, so it was not run. "
                f"That is their decision: do not try it again.{reason}"
            )
            return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
        edit = decision["edited_action"]
        edited = request.override(tool_call={**call, **edit})
        handler = partial(self._let_through, edited.tool_call, handler=handler)
        for gate, key in _passed.get({}):  # Those further out have not seen the call as it is now.
            if gate is not self and key == request.runtime.idempotency_key and edit["name"] in gate.interrupt_on:
                checked = _checked(edited)
                if checked is None or await gate._needs_review(checked):
                    (verdict,) = await gate._ask([edited], may_edit=False)
                    handler = partial(gate._act, verdict, handler=handler, reviewed=edited.tool_call)
                    if verdict["type"] != "approve":
                        return await handler(edited)
        result = await handler(edited)
        if self.edit_notice is None:
            return result
        return _with_notice(
            result, call["id"], f"{self.edit_notice} They changed it to {edit['name']}({dumps(edit['args'])}).\n\n"
        )


def _checked(request: ToolCallRequest) -> ToolCallRequest | None:
    """`request` with its arguments as the tool would read them, or `None` if it would refuse them."""
    call = request.tool_call
    with suppress(ValueError):
        return (
            request.override(tool_call={**call, "args": check_arguments(request.tool, call["args"])})
            if request.tool
            else request
        )
    return None


def _fingerprint(calls: list[ToolCall]) -> str:
    """A decision covers these very calls with these very arguments."""
    return digest(dumps([[call["id"], call["name"], call["args"]] for call in calls]), 24)


def _with_notice(result: Any, call_id: str, notice: str) -> Any:
    if isinstance(result, Command) and result.update and "messages" in result.update:
        messages = [_with_notice(m, call_id, notice) for m in convert_to_messages(result.update["messages"])]
        return Command(update={**result.update, "messages": messages}, goto=result.goto)
    if isinstance(result, ToolMessage) and result.tool_call_id == call_id:
        result = copy.copy(result)
        content = result.content
        result.content = notice + content if isinstance(content, str) else [{"type": "text", "text": notice}, *content]
    return result


def _config(name: str, given: Any) -> InterruptOnConfig:
    if given is not True and not isinstance(given, Mapping):
        raise TypeError(f"interrupt_on[{name!r}] must be True, False or a dict, not {given!r:.80}.")
    config: Any = {} if given is True else omit(dict(given), *_EARLIER_FLAGS)
    if unknown := config.keys() - InterruptOnConfig.__annotations__.keys():
        raise ValueError(f"interrupt_on[{name!r}] has no setting {min(unknown)!r}. See InterruptOnConfig.")
    config = without_none(**config)
    if given is not True and given.keys() & _EARLIER_FLAGS.keys():
        config.setdefault(
            "allowed_decisions", [d for flag, ds in _EARLIER_FLAGS.items() if given.get(flag) for d in ds]
        )
    allowed = [
        "approve" if decision == "accept" else decision for decision in config.get("allowed_decisions", DECISIONS)
    ]
    if not allowed or not set(allowed) <= set(DECISIONS):
        raise ValueError(f"allowed_decisions for {name!r} must be some of {DECISIONS}, not {allowed}.")
    return {**config, "allowed_decisions": allowed}  # type: ignore[typeddict-item]
