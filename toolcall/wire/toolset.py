"""The tools that a caller bound, and the validation of a reply's calls against them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._internal.json import JSON, omit
from ..messages.types import Fault
from ..tools import BaseTool, ToolArgumentError
from ..tools.declarations import MCP_APPROVAL, name_of, names_in
from ..tools.execution import check_arguments
from ..tools.schema import AbsentNulls
from .client_tools import FREE_TEXT_PARAMETER, ClientTool, free_text_parameter, takes


class Verdict(NamedTuple):
    """The result of validating a call: the arguments to keep, and its fault and the explanation if it has one."""

    args: JSON
    fault: Fault | None = None
    error: str = ""


class ToolChoice(NamedTuple):
    """A `tool_choice`: its mode (`auto`, `any`, `none`, `named`, or `None` if unset) and, if named, the tool."""

    mode: str | None
    name: str | None = None


class Toolset:
    """Validates a reply's calls against what was bound. With nothing bound, every well-formed call passes.

    Attributes:
        checked: Whether any tools were bound.
        tools: The tools that the client runs, by name.
        declared: For each name that is sent as a provider's declaration and not as a function, that declaration.
        own_names: For each alias that a tool is sent under, the tool's own name.
        parameter_aliases: For each tool, the aliases that its parameters are sent under.
        strict_names: The tools that are sent in strict mode.
        allowed: The only tools that may be called, if we enforce that in the provider's place.
        restricts_choice: Whether `tool_choice` forbids calling some of the tools.
        one_at_a_time: Whether we enforce `parallel_tool_calls=False` in the provider's place.
    """

    def __init__(self, tools: Sequence[BaseTool | JSON] | None = None) -> None:
        bound = tools or ()
        self.checked = tools is not None
        self.tools = {tool.name: tool for tool in bound if isinstance(tool, BaseTool)}
        # Some of a provider's own tools, such as Anthropic's bash, are run by the client.
        self._provider_tool_names = [name for tool in bound if isinstance(tool, dict) for name in names_in(tool)]
        self.declared: dict[str, ClientTool] = {}
        self.own_names: dict[str, str] = {}
        self.parameter_aliases: dict[str, dict[str, str]] = {}
        self.strict_names: set[str] = set()
        self.allowed: tuple[str, ...] | None = None
        self.restricts_choice = False
        self.one_at_a_time = False

    def check(self, name: str, args: JSON, position: int) -> Verdict:
        """Validate the call that stands at `position` among a reply's calls."""
        aliases = self.parameter_aliases.get(name)
        if aliases:
            own_names = {alias: parameter for parameter, alias in aliases.items()}
            args = renamed(args, own_names)

        if self.allowed is not None and name not in self.allowed:
            if self.allowed:
                return Verdict(args, "not_allowed", f"Only {self.allowed[0]} may be called now.")
            return Verdict(args, "not_allowed", "No tool may be called now.")
        if self.one_at_a_time and position > 0:
            rule = "Only one tool may be called at a time. Make this call again by itself."
            return Verdict(args, "not_allowed", rule)

        if name == MCP_APPROVAL and self.leaves_unpaired(name):
            return Verdict(args, "not_allowed", "This provider has no such MCP server, so there is nothing to approve.")

        tool = self.tools.get(name)
        if tool is None:
            if self.checked and name not in self._provider_tool_names and name not in self.declared:
                return Verdict(args, "unknown_tool", unknown_tool(name, self.tools | self.declared))
            return Verdict(args)
        if name in self.declared:
            declared = self.declared[name]
            unheeded = [key for key in declared.warnings if args.get(key) and not takes(tool, key)]
            if unheeded:
                return Verdict(args, "not_allowed", f"This call did not run, as {name} would ignore its {unheeded[0]}.")
            unused_hints = [key for key in declared.hints if not takes(tool, key)]
            args = omit(args, *unused_hints)
        nulls = AbsentNulls.ALL if name in self.strict_names else AbsentNulls.UNAMBIGUOUS
        try:
            validated = check_arguments(tool, args, nulls=nulls)
        except ToolArgumentError as error:
            return Verdict(args, "schema", str(error))
        return Verdict(validated)

    def free_text_parameter(self, name: str) -> str:
        """Return the argument that holds the input of a free-text call."""
        if name not in self.tools:
            return FREE_TEXT_PARAMETER
        return free_text_parameter(self.tools[name]) or FREE_TEXT_PARAMETER

    def leaves_unpaired(self, name: str) -> bool:
        """Return whether a declaration of this name is bound that this provider runs itself, or does not know."""
        return name in self._provider_tool_names and name not in self.declared


def renamed(fields: JSON, new_names: dict[str, str]) -> JSON:
    """Return a copy of `fields` with the keys in `new_names` replaced."""
    return {new_names.get(key, key): value for key, value in fields.items()}


def unknown_tool(name: str, names: Iterable[str]) -> str:
    """Return what to tell a model that called a tool that does not exist."""
    listed = ", ".join(names)
    advice = f"Use one of: {listed}." if listed else "No tools are available."
    return f"There is no tool named {name!r}. {advice}"


def read_tool_choice(choice: Any, tools: Iterable[BaseTool | JSON]) -> ToolChoice:
    """Read `tool_choice` in any of its forms. Raises `ValueError` if it names none of `tools`."""
    if choice is None or choice is False:
        return ToolChoice(None)
    names = [_name_of(tool) for tool in tools]
    name: str | None = None
    match choice:
        case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}}:
            pass
        case {"name": str(name)} | BaseTool(name=name):
            pass
        case True | "required" | "any" | {"type": "any"} if names:
            return ToolChoice("any")
        case "auto" | "none":
            return ToolChoice(choice)
        case {"type": "auto" | "none" as mode}:
            return ToolChoice(mode)
        case str(name) | {"type": str(name)}:
            pass
    if name is not None and name in names:
        return ToolChoice("named", name)

    modes = ["auto", "any", "none"] if names else ["auto", "none"]
    usable = ", ".join(repr(option) for option in [*modes, *names] if option)
    raise ValueError(f"tool_choice={choice!r} names no bound tool. Bind one, or use one of: {usable}.")


def _name_of(tool: BaseTool | JSON) -> str | None:
    if isinstance(tool, BaseTool):
        return tool.name
    return name_of(tool)
