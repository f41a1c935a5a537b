"""Has a person decide on a call before it runs. This is only the settings: the loop asks, and enforces the answer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from toolcall import BaseTool
from toolcall._internal.json import JSON, omit, without_none

from ..hooks.calling import sync_or_async
from ..hooks.guards import expect_around_tools, mark_at_work
from ..hooks.hook import only_when_called
from ..hooks.middleware import AgentMiddleware, inline, require_tools
from ..hooks.requests import ToolCallRequest
from ..hooks.rules import DECISIONS, ApprovalRule, Decision
from ..hooks.runtime import Runtime
from ..hooks.scope import require_review
from ._settings import one_of

_EARLIER_FLAGS: dict[str, list[Decision]] = {
    "allow_accept": ["approve"],
    "allow_edit": ["edit"],
    "allow_respond": ["reject", "respond"],
}


class InterruptOnConfig(TypedDict, total=False):
    """How one tool is reviewed.

    Attributes:
        allowed_decisions: By default all four.
        description: A text, or `f(tool_call, state, runtime)` that returns one.
        args_schema: A JSON Schema that an edited call must fit, beside the tool's own.
        when: `f(request)` says whether this call needs review. The request holds the resolved arguments.
    """

    allowed_decisions: list[Decision]
    description: str | Callable[..., Any]
    args_schema: JSON
    when: Callable[[ToolCallRequest], Any]


class HumanInTheLoopMiddleware(AgentMiddleware[Any, Any]):
    """Pauses before the tools in `interrupt_on`, in sub-agents too. No jump, retry or wrapper gets past the gate.

    Args:
        interrupt_on: For each tool's name, `True`, `False` or an `InterruptOnConfig`.
        description_prefix: Starts the description of a call that has none of its own.
        edit_notice: Starts the result of an edited call, so that the model knows of the edit. `None` leaves it out.
        interrupt_mode: `"batched"` asks once for a whole reply, none of whose calls runs before the answer.
            `"per_call"` asks about each, and lets the others run.
        dynamic_tools: Names in `interrupt_on` that cannot be checked now: of tools that middleware adds later, or
            that belong to an agent which a tool runs.
    """

    covers_subagents = True
    tool_layer = 1

    def __init__(
        self,
        interrupt_on: Mapping[str, bool | InterruptOnConfig | Mapping[str, bool]],
        *,
        description_prefix: str = "Tool execution requires approval",
        edit_notice: str | None = "A reviewer edited this call.",
        interrupt_mode: Literal["batched", "per_call"] = "batched",
        dynamic_tools: Sequence[str] = (),
    ) -> None:
        self.interrupt_mode = one_of("interrupt_mode", interrupt_mode, "batched", "per_call")
        self.interrupt_on = {name: _config(name, given) for name, given in interrupt_on.items() if given is not False}
        self.description_prefix = description_prefix
        self.edit_notice = edit_notice
        self._must_exist = [name for name in interrupt_on if name not in dynamic_tools]

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Raise if `interrupt_on` has a misspelt name, which would leave a tool unguarded."""
        require_tools(f"{self.name}'s interrupt_on", self._must_exist, tools)

    def approval_rule(self, tool_name: str) -> ApprovalRule | None:
        """Return the rule that `interrupt_on` has for a tool."""
        config = self.interrupt_on.get(tool_name)
        if config is None:
            return None
        return ApprovalRule(
            **config,
            description_prefix=self.description_prefix,
            edit_notice=self.edit_notice,
            batched=self.interrupt_mode == "batched",
        )

    @only_when_called
    def after_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """LangChain reviews here. The loop does so in the tools step, so this only checks that it is going to."""
        expect_around_tools(self)

    @inline
    @only_when_called
    async def screen_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Review a call with the rest of its reply. For a subclass, or another middleware, that calls this itself."""
        mark_at_work(self)
        return await require_review()(self, request, handler, with_batch=True)

    @sync_or_async
    @only_when_called
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Review a call by itself. For a subclass, or another middleware, that calls this itself."""
        mark_at_work(self)
        return await require_review()(self, request, handler, with_batch=False)


def _config(name: str, given: object) -> InterruptOnConfig:
    if given is True:
        given = {}
    if not isinstance(given, Mapping):
        raise TypeError(f"interrupt_on[{name!r}] must be True, False or a dict, not {given!r:.80}.")

    settings = omit(dict(given), *_EARLIER_FLAGS)
    if unknown := settings.keys() - InterruptOnConfig.__annotations__.keys():
        raise ValueError(f"interrupt_on[{name!r}] has no setting {min(unknown)!r}. See InterruptOnConfig.")

    allowed = _allowed_decisions(given)
    if not allowed or not set(allowed) <= set(DECISIONS):
        raise ValueError(f"allowed_decisions for {name!r} must be some of {list(DECISIONS)}, not {allowed}.")
    config: Any = without_none(**settings) | {"allowed_decisions": allowed}
    return config  # type: ignore[no-any-return]


def _allowed_decisions(given: Mapping[str, Any]) -> list[str]:
    listed = given.get("allowed_decisions")
    if listed is not None:
        return ["approve" if decision == "accept" else decision for decision in listed]
    if given.keys().isdisjoint(_EARLIER_FLAGS):
        return list(DECISIONS)

    allowed: list[str] = []
    for flag, decisions in _EARLIER_FLAGS.items():
        if given.get(flag):
            allowed += decisions
    return allowed
