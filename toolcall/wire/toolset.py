"""The tools of one request: as the provider is shown them, and as its calls are checked against them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._internal.json import JSON, omit
from ..messages.types import Fault
from ..tools import BaseTool, ToolArgumentError
from ..tools.execution import check_arguments, schema_of
from .adjustments import Adjustments
from .dialect import Translation, over_budget, translate
from .names import alias
from .profile import Profile

CHOICES = ("auto", "any", "none")


@dataclass(frozen=True)
class WireTool:
    """A function tool as the provider is to see it."""

    name: str
    description: str
    parameters: JSON
    strict: bool = False
    extras: JSON = field(default_factory=dict)

    def function(self, schema_key: str = "parameters") -> JSON:
        """Its name, description and schema under the keys that most wires use."""
        described = {"description": self.description} if self.description else {}
        return {"name": self.name, **described, schema_key: self.parameters}


def read_tool_choice(choice: Any, tools: Iterable[BaseTool | JSON]) -> tuple[str | None, str | None]:
    """Any spelling of `tool_choice` as a mode (`auto`, `any`, `none`, `named`) and, for the last, the tool's name."""
    if choice is None or choice is False:
        return None, None
    tools = list(tools)
    names = [tool.name if isinstance(tool, BaseTool) else tool.get("name") or tool.get("type") for tool in tools]
    name: Any = None
    match choice:
        case {"function": {"name": str(name)}} | {"name": str(name)} | BaseTool(name=name):
            pass
        case True | "required" | "any" | {"type": "any"} if tools:
            return "any", None
        case "auto" | "none":
            return choice, None
        case {"type": "auto" | "none" as mode}:
            return mode, None
        case str(name) | {"type": str(name)}:
            pass
    if name is None or name not in names:
        usable = ", ".join(map(repr, filter(None, [*(CHOICES if tools else ("auto", "none")), *names])))
        raise ValueError(f"tool_choice={choice!r} names no bound tool. Bind one, or use one of: {usable}.")
    return "named", name


class Toolset:
    """Checks a reply's calls against what was bound. With nothing bound, every well-formed call passes."""

    def __init__(self, tools: Sequence[BaseTool | JSON] | None = None) -> None:
        self.checked = tools is not None
        self.tools = {tool.name: tool for tool in tools or () if isinstance(tool, BaseTool)}
        # Some of a provider's own tools, such as Anthropic's bash, are run by the client.
        self._passed_through = [tool.get("name") for tool in tools or () if isinstance(tool, dict)]
        self.own_names: dict[str, str] = {}
        self.parameter_aliases: dict[str, dict[str, str]] = {}
        self.strict_names: set[str] = set()
        self.allowed: tuple[str, ...] | None = None
        self.one_at_a_time = False

    def check(self, name: str, args: JSON, position: int) -> tuple[JSON, Fault | None, str]:
        """The arguments to keep, and the call's fault and its explanation if it has one."""
        if aliases := self.parameter_aliases.get(name):
            own = {wire: parameter for parameter, wire in aliases.items()}
            args = {own.get(key, key): value for key, value in args.items()}
        if self.allowed is not None and name not in self.allowed:
            rule = f"Only {self.allowed[0]} may be called now." if self.allowed else "No tool may be called now."
            return args, "not_allowed", rule
        if self.one_at_a_time and position:
            return args, "not_allowed", "Only one tool may be called at a time. Make this call again by itself."
        if not self.checked or (name in self._passed_through and name not in self.tools):
            return args, None, ""
        if name not in self.tools:
            return args, "unknown_tool", unknown_tool(name, self.tools)
        try:
            return check_arguments(self.tools[name], args, nulls_mean_absent=name in self.strict_names), None, ""
        except ToolArgumentError as error:
            return args, "schema", str(error)


def unknown_tool(name: str, names: Iterable[str]) -> str:
    """What to tell a model that called a tool that is not there."""
    listed = ", ".join(names)
    return f"There is no tool named {name!r}. " + (f"Use one of: {listed}." if listed else "No tools are available.")


class WireToolset(Toolset):
    """A toolset fitted to one provider, with what it lacks emulated.

    Attributes:
        functions: The tools that the client runs.
        provider_tools: The tools that the provider runs, as the caller wrote them.
        choice: `"auto"`, `"any"`, `"none"`, `"named"` or `None`; only forms that the profile lists.
        chosen: The wire name of the tool for `"named"`.
        parallel: `parallel_tool_calls`, if it was set and the provider obeys it.
        instructions: Sentences for the system prompt that stand in for switches that the provider lacks.
        spent: How much of the provider's strict budget the tools use.
    """

    def __init__(self, options: Mapping[str, Any], profile: Profile, notes: Adjustments) -> None:
        bound = options.get("tools") or []
        super().__init__(bound or None)
        self._profile, self._notes = profile, notes
        self._fits = re.compile(profile.tool_name).fullmatch
        self.instructions: list[str] = []
        self.spent: Counter[str] = Counter()
        self.provider_tools = [tool for tool in bound if isinstance(tool, dict) and self._is_known(tool)]
        count = len(self.tools) + len(self.provider_tools)
        if profile.max_tools is not None and count > profile.max_tools:
            raise ValueError(
                f"This provider takes at most {profile.max_tools} tools, and {count} are bound, the last being "
                f"{list(self.tools)[-1:]}. Bind fewer, or narrow them with LLMToolSelectorMiddleware."
            )
        self.functions = self._functions(options.get("strict"))
        self.choice, self.chosen = read_tool_choice(options.get("tool_choice"), bound)
        self.parallel: bool | None = options.get("parallel_tool_calls")
        self._emulate()

    def wire_name(self, name: str) -> str:
        """The name under which the provider knows a tool."""
        if self._fits(name):
            return name
        self.own_names[sent := alias(name)] = name
        self._notes.note("tool_name", f"The tool {name!r} is sent as {sent!r}.")
        return sent

    def stand_in_for(self, names: Iterable[str]) -> None:
        """Define the tools that a history mentions, for a provider that insists, without letting them be called."""
        unusable = "Not available now. Do not call it."
        self.functions = [WireTool(name, unusable, {"type": "object", "properties": {}}) for name in names]
        if self.functions:
            self.allowed = ()
            self._notes.note("tools", "The history's tools are defined as unavailable, as the provider needs some.")

    def _is_known(self, tool: JSON) -> bool:
        kind = str(tool.get("type") or next(iter(tool), ""))
        if not (known := re.fullmatch(self._profile.provider_tools, kind)):
            self._notes.note("provider_tool", f"The provider-side tool {kind!r} is not this provider's.", lossy=True)
        return bool(known)

    def _functions(self, strict: bool | None) -> list[WireTool]:
        rules = self._profile.strict if self._profile.strict_tools else None
        wanted = {name: bool(strict if tool.strict is None else tool.strict) for name, tool in self.tools.items()}
        schemas = {name: self._translate(name, wanted[name] and rules is not None) for name in self.tools}
        reasons = {name: schema.why_not_strict for name, schema in schemas.items()}
        if rules is not None and any(wanted.values()):
            for name, schema in schemas.items():
                if schema.strict and (limit := over_budget(rules, self.spent + schema.cost)):
                    schemas[name], reasons[name] = self._translate(name, False), limit
                elif schema.strict:
                    self.spent += schema.cost
            if rules.whole_request and not all(schema.strict for schema in schemas.values()):
                schemas = {name: self._translate(name, False) for name in schemas}
                reasons = {name: why or "all tools must be strict, or none" for name, why in reasons.items()}
        for name, schema in schemas.items():
            if schema.strict:
                self.strict_names.add(name)
            elif wanted[name]:
                why = reasons[name] or "this model has no strict mode"
                self._notes.note("strict", f"{name} is not strict, as {why}. Its calls are still checked.", lossy=True)
        functions = [self._function(self.tools[name], schema) for name, schema in schemas.items()]
        if clash := self.own_names.keys() & self.tools.keys():
            raise ValueError(f"The tool {min(clash)!r} has the name that another is sent under. Rename one.")
        return functions

    def _translate(self, name: str, strict: bool) -> Translation:
        try:
            return translate(schema_of(self.tools[name]), self._profile, self._profile.strict if strict else None)
        except ValueError as error:
            raise ValueError(f"The schema of the tool {name!r} cannot be sent: {error}.") from None

    def _function(self, tool: BaseTool, translation: Translation) -> WireTool:
        schema, extras = translation.schema, dict(tool.extras or ())
        for change in translation.changes:
            self._notes.note("schema", f"In the schema of {tool.name}, {change}.")
        if unknown := [key for key in extras if key not in self._profile.tool_extras]:
            self._notes.note("tool_extras", f"The extras {unknown} of {tool.name} are for another provider.")
            extras = omit(extras, *unknown)
        fits = re.compile(self._profile.parameter_name).fullmatch
        if aliases := {name: alias(name) for name in schema["properties"] if not fits(name)}:
            self._notes.note("parameter_name", f"Parameters of {tool.name} are sent under other names: {aliases}.")
            self.parameter_aliases[tool.name] = aliases
            schema = schema | {
                "properties": {aliases.get(name, name): value for name, value in schema["properties"].items()},
                "required": [aliases.get(name, name) for name in schema.get("required", ())],
            }
        return WireTool(self.wire_name(tool.name), tool.description, schema, translation.strict, extras)

    def _emulate(self) -> None:
        obeyed, own_name = self._profile.tool_choices, self.chosen
        if own_name is not None and own_name not in self.tools:  # A provider-side tool: offer it alone.
            self.choice = self.chosen = None
            if alone := [tool for tool in self.provider_tools if own_name in (tool.get("name"), tool.get("type"))]:
                self.functions, self.provider_tools, self.choice = [], alone, "any"
                self._notes.note("tool_choice", f"To force {own_name}, it is the only tool sent.")
            else:
                self._notes.note("tool_choice", f"{own_name} cannot be forced, as it is not sent.", lossy=True)
        elif own_name is not None:
            self.chosen = self.wire_name(own_name)
            if "named" not in obeyed:
                self.functions = [tool for tool in self.functions if tool.name == self.chosen]
                self.provider_tools, self.allowed, self.choice, self.chosen = [], (own_name,), "any", None
                self._notes.note("tool_choice", f"To force {own_name}, it is the only tool sent.")
        if self.choice == "any" and "any" not in obeyed:
            self.choice = None
            self.instructions.append("You must answer by calling a tool.")
            self._notes.note("tool_choice", "This model cannot be forced to call a tool, only told to.", lossy=True)
        if self.choice == "none" and "none" not in obeyed:
            self.functions, self.provider_tools, self.allowed = [], [], ()
            self._notes.note("tool_choice", 'For tool_choice="none" the tools are left out.')
        if self.choice == "auto" and not obeyed:
            self.choice = None
        if not self.functions and not self.provider_tools:
            self.choice = self.parallel = None
        if self.parallel is not None and not self._profile.parallel_switch:
            self.one_at_a_time, self.parallel = not self.parallel, None
            if self.one_at_a_time:
                self.instructions.append("Call at most one tool in each reply.")
                self._notes.note("parallel_tool_calls", "The model is told to make one call; later ones are invalid.")
