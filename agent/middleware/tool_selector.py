"""Has a model pick the tools that a request needs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from toolcall import BaseChatModel, BaseTool, HumanMessage, ProviderError, SystemMessage
from toolcall.errors import StructuredOutputValidationError

from ..hooks.middleware import AgentMiddleware, inline, require_tools
from ..hooks.requests import ModelRequest, as_model
from ._settings import one_of, tool_names, whole

_PROMPT = "Choose the tools that will be needed to deal with the user's request, including those for its later steps."
# No enum of the names: an invented one is ignored, and must not spoil the rest of the answer.
_ANSWER = {
    "title": "ToolSelectionResponse",
    "description": "The names of the tools to use, the most useful first.",
    "type": "object",
    "properties": {"tools": {"type": "array", "items": {"type": "string"}}},
    "required": ["tools"],
}


class LLMToolSelectorMiddleware(AgentMiddleware[Any, Any]):
    """Narrows the tools with one extra model call for each user input. The choice holds across steps and pauses.

    Args:
        model: The model that chooses. By default the one that takes the request.
        system_prompt: Its instructions, which the list of tools follows.
        max_tools: The most to keep of those it chooses.
        always_include: Tools that are kept and not counted, as are provider-side tools and a forced `tool_choice`.
        max_retries: How often to ask again after an answer that cannot be read.
        on_parsing_failure: What then: `"error"` raises, and `"all"`, `"none"` or a list of names is the choice.
    """

    def __init__(
        self,
        model: BaseChatModel | str | None = None,
        system_prompt: str = _PROMPT,
        max_tools: int | None = None,
        always_include: Iterable[BaseTool | str] | None = None,
        *,
        max_retries: int = 1,
        on_parsing_failure: Literal["error", "all", "none"] | list[str] = "error",
    ) -> None:
        self.model, self.system_prompt = None if model is None else as_model(model), system_prompt
        self.max_tools = None if max_tools is None else whole("max_tools", max_tools, 1)
        self.always_include = tool_names("always_include", always_include or ())
        self.max_retries, self.on_parsing_failure = whole("max_retries", max_retries), on_parsing_failure
        self._default: list[str] = []
        if isinstance(on_parsing_failure, str):
            one_of("on_parsing_failure", on_parsing_failure, "error", "all", "none")
        else:
            self._default = tool_names("on_parsing_failure", on_parsing_failure)

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Refuse a name that is no tool's."""
        require_tools(f"{self.name}'s always_include", self.always_include, tools)
        require_tools(f"{self.name}'s on_parsing_failure", self._default, tools)

    @inline
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Leave out the tools that were not chosen."""
        notes = request.runtime.notes(self, "run")
        if "left_out" not in notes:
            tools = {t.name: t for t in request.tools if isinstance(t, BaseTool) and t.name not in self.always_include}
            asked = next((m for m in reversed(request.messages) if isinstance(m, HumanMessage)), None)
            if not tools or asked is None:
                return await handler(request)
            notes["left_out"] = sorted(tools.keys() - await self._choose(request, asked, tools))
        forced = request.tool_choice
        forced = forced.get("function", forced).get("name") if isinstance(forced, dict) else forced
        left_out = set(notes["left_out"]) - {forced}
        kept = [tool for tool in request.tools if not isinstance(tool, BaseTool) or tool.name not in left_out]
        needs_one = not kept and forced in ("any", "required", True)
        return await handler(request if needs_one else request.override(tools=kept))

    async def _choose(self, request: ModelRequest, asked: HumanMessage, tools: dict[str, BaseTool]) -> list[str]:
        most = f" Name at most {self.max_tools}." if self.max_tools else ""
        listed = "\n".join(f"- {name}: {tool.description}" for name, tool in tools.items())
        prompt = f'{self.system_prompt}\n\nAnswer {{"tools": [names]}}, the most useful first.{most}\n\n{listed}'
        model = (self.model or request.model).with_structured_output(_ANSWER)
        for _ in range(self.max_retries + 1):
            try:
                answer: Any = await request.runtime.ask(model, [SystemMessage(prompt), asked])
                return [name for name in dict.fromkeys(answer["tools"]) if name in tools][: self.max_tools]
            except (StructuredOutputValidationError, ProviderError) as error:
                # Left to rise, a malformed call would be blamed on the agent's own model.
                if isinstance(error, ProviderError) and error.kind != "malformed_tool_call":
                    raise
                failure = error
        if self.on_parsing_failure == "error":
            message = f'{self.name} got no list of tools. on_parsing_failure="all" would go on without one. {failure}'
            raise StructuredOutputValidationError(message) from failure
        return list(tools) if self.on_parsing_failure == "all" else self._default
