"""Asks a model to pick the tools that a request needs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from toolcall import BaseChatModel, BaseTool, HumanMessage, ProviderError, SystemMessage
from toolcall._internal.json import JSON
from toolcall.errors import StructuredOutputValidationError
from toolcall.tools.actions import declared_actions
from toolcall.tools.declarations import MCP_APPROVAL, names_in

from ..hooks.calling import sync_or_async
from ..hooks.middleware import AgentMiddleware, require_tools
from ..hooks.requests import ModelRequest, as_model
from ._settings import one_of, optional_whole, tool_names, whole
from ._tool_choice import chosen_name

_PROMPT = "Choose the tools that will be needed to deal with the user's request, including those for its later steps."
# No enum of the names: an invented one is ignored, and must not spoil the rest of the answer.
_ANSWER_SCHEMA = {
    "title": "ToolSelectionResponse",
    "description": "The names of the tools to use, the most useful first.",
    "type": "object",
    "properties": {"tools": {"type": "array", "items": {"type": "string"}}},
    "required": ["tools"],
}
# The key of a run's note: the names of the tools that were not chosen. Stored threads hold it.
_LEFT_OUT = "left_out"


class LLMToolSelectorMiddleware(AgentMiddleware[Any, Any]):
    """Narrows the tools with one extra model call for each user input. The choice holds across steps and pauses.

    Args:
        model: The model that chooses. By default the one that takes the request.
        system_prompt: Its instructions, which the list of tools follows.
        max_tools: The most to keep of those it chooses.
        always_include: Tools that are kept and not counted, as are provider-side tools and a forced `tool_choice`.
        max_retries: How often to ask again after an answer that cannot be read.
        on_parsing_failure: What to do after that: `"error"` raises, or use `"all"`, `"none"` or a list of names.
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
        self.model = None if model is None else as_model(model)
        self.system_prompt = system_prompt
        self.max_tools = optional_whole("max_tools", max_tools, 1)
        self.always_include = tool_names("always_include", always_include or ())
        self.max_retries = whole("max_retries", max_retries)
        self.on_parsing_failure = on_parsing_failure
        self._default_choice: list[str] = []
        if isinstance(on_parsing_failure, str):
            one_of("on_parsing_failure", on_parsing_failure, "error", "all", "none")
        else:
            self._default_choice = tool_names("on_parsing_failure", on_parsing_failure)

    def check_tools(self, tools: Sequence[BaseTool]) -> None:
        """Raise if a setting names a tool that the agent does not have."""
        require_tools(f"{self.name}'s always_include", self.always_include, tools)
        require_tools(f"{self.name}'s on_parsing_failure", self._default_choice, tools)

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Leave out the tools that were not chosen."""
        notes = request.runtime.notes(self, "run")
        if _LEFT_OUT not in notes:
            candidates = self._candidates(request)
            question = _last_user_message(request)
            if not candidates or question is None:
                return await handler(request)
            chosen = await self._choose(request, question, candidates)
            notes[_LEFT_OUT] = sorted(candidates.keys() - chosen)
        return await handler(_without_tools(request, notes[_LEFT_OUT]))

    def _candidates(self, request: ModelRequest) -> dict[str, BaseTool]:
        """Return the tools that may be left out, by name."""
        local_tools = [tool for tool in request.tools if isinstance(tool, BaseTool)]
        always_kept = {*self.always_include, MCP_APPROVAL, *declared_actions(request.tools)}
        return {tool.name: tool for tool in local_tools if tool.name not in always_kept}

    async def _choose(
        self, request: ModelRequest, question: HumanMessage, candidates: dict[str, BaseTool]
    ) -> list[str]:
        """Ask the model which of the candidates `question` needs, and return their names."""
        prompt = self._prompt(candidates)
        model = self.model or request.model
        selector = model.with_structured_output(_ANSWER_SCHEMA)
        failure: Exception | None = None
        for _ in range(self.max_retries + 1):
            try:
                answer: Any = await request.runtime.ask(selector, [SystemMessage(prompt), question])
            except (StructuredOutputValidationError, ProviderError) as error:
                # A malformed call must not escape, or the loop would blame the agent's own model for it.
                if isinstance(error, ProviderError) and error.kind != "malformed_tool_call":
                    raise
                failure = error
            else:
                names = dict.fromkeys(answer["tools"])
                known_names = [name for name in names if name in candidates]
                return known_names[: self.max_tools]

        if self.on_parsing_failure == "error":
            message = f'{self.name} got no list of tools. on_parsing_failure="all" would go on without one. {failure}'
            raise StructuredOutputValidationError(message) from failure
        if self.on_parsing_failure == "all":
            return list(candidates)
        return self._default_choice

    def _prompt(self, candidates: dict[str, BaseTool]) -> str:
        instruction = 'Answer {"tools": [names]}, the most useful first.'
        if self.max_tools:
            instruction += f" Name at most {self.max_tools}."
        listing = "\n".join(f"- {name}: {tool.description}" for name, tool in candidates.items())
        return f"{self.system_prompt}\n\n{instruction}\n\n{listing}"


def _last_user_message(request: ModelRequest) -> HumanMessage | None:
    for message in reversed(request.messages):
        if isinstance(message, HumanMessage):
            return message
    return None


def _without_tools(request: ModelRequest, names: list[str]) -> ModelRequest:
    """Return the request without the named tools, except for any that its `tool_choice` needs."""
    choice = chosen_name(request.tool_choice)
    left_out = set(names) - {choice}
    kept = [tool for tool in request.tools if not _is_left_out(tool, left_out)]
    if not kept and choice in ("any", "required", True):
        return request
    return request.override(tools=kept)


def _is_left_out(tool: BaseTool | JSON, names: set[str]) -> bool:
    """A provider's declaration goes with the tools that would have run its calls."""
    if isinstance(tool, BaseTool):
        return tool.name in names
    if not isinstance(tool, dict):
        return False
    paired = names_in(tool)
    return bool(paired) and names.issuperset(paired)
