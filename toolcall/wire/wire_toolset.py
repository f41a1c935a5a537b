"""The tools of one request as a provider is shown them, with the switches that it lacks emulated."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from .._internal.json import JSON, omit
from ..tools import BaseTool
from ..tools.actions import actions_of
from ..tools.declarations import MCP_APPROVAL, kind_of, name_of, names_in
from ..tools.execution import schema_of
from .adjustments import Adjustments
from .client_tools import ClientTool, DeclarationReader, free_text_parameter
from .dialect import Translation, over_budget, translate
from .names import alias
from .profile import Profile, StrictRules
from .toolset import Toolset, read_tool_choice, renamed


@dataclass(frozen=True)
class WireTool:
    """A function tool as the provider is to see it."""

    name: str
    description: str
    parameters: JSON
    strict: bool = False
    extras: JSON = field(default_factory=dict)

    def function(self, schema_key: str = "parameters") -> JSON:
        """Return its name, description and schema under the keys that most wires use."""
        function: JSON = {"name": self.name}
        if self.description:
            function["description"] = self.description
        function[schema_key] = self.parameters
        return function


@lru_cache(maxsize=1024)
def _names_that_do_not_fit(pattern: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """It is cached because every request asks again for every tool."""
    return tuple(name for name in names if not re.fullmatch(pattern, name))


class WireToolset(Toolset):
    """A toolset fitted to one provider.

    Attributes:
        functions: The tools that are sent as functions.
        provider_tools: The declarations that this provider knows, whether it runs them or the client does.
        choice: `"auto"`, `"any"`, `"none"`, `"named"` or `None`; only forms that the profile lists.
        chosen: The wire name of the tool for `"named"`.
        parallel: `parallel_tool_calls`, if it was set and the provider obeys it.
        instructions: Sentences for the system prompt that stand in for switches that the provider lacks.
        spent: How much of the provider's strict budget the tools use.
    """

    def __init__(
        self,
        options: Mapping[str, Any],
        profile: Profile,
        notes: Adjustments,
        read_declaration: DeclarationReader = lambda _: None,
    ) -> None:
        bound = options.get("tools") or []
        super().__init__(bound or None)
        self._profile = profile
        self._notes = notes
        self._name_fits = re.compile(profile.tool_name).fullmatch
        self.instructions: list[str] = []
        self.spent: Counter[str] = Counter()

        self.provider_tools: list[JSON] = []
        for tool in bound:
            if isinstance(tool, dict):
                self._add_declaration(tool, read_declaration(tool))
        self._function_tools = {name: tool for name, tool in self.tools.items() if self._is_function(name)}
        self._check_count()
        self.functions = self._functions(options.get("strict"))

        choice = read_tool_choice(options.get("tool_choice"), bound)
        self.choice = choice.mode
        self.restricts_choice = choice.mode in ("none", "named")
        self.chosen: str | None = None
        if choice.name is not None:
            self._force(choice.name)
        self._fit_choice()

        self.parallel: bool | None = options.get("parallel_tool_calls")
        if not self.functions and not self.provider_tools:
            self.choice = None
            self.parallel = None
        self._fit_parallel()

    def wire_name(self, name: str) -> str:
        """Return the name under which the provider knows a tool."""
        if self._name_fits(name) or name in self.declared:
            return name
        sent_name = alias(name)
        self.own_names[sent_name] = name
        self._notes.note("tool_name", f"The tool {name!r} is sent as {sent_name!r}.")
        return sent_name

    def as_function(self, name: str) -> WireTool:
        """Return a paired tool as a function, for a declaration that holds functions."""
        return self._function(self.tools[name], self._translate(name, None))

    def stand_in_for(self, names: Iterable[str]) -> None:
        """Define the tools that a history mentions, for a provider that insists, without letting them be called."""
        description = "Not available now. Do not call it."
        self.functions = [WireTool(name, description, {"type": "object", "properties": {}}) for name in names]
        if self.functions:
            self.allowed = ()
            self._notes.note("tools", "The history's tools are defined as unavailable, as the provider needs some.")

    # The definitions.

    def _add_declaration(self, declaration: JSON, client_tool: ClientTool | None) -> None:
        kind = kind_of(declaration)
        if client_tool is not None:
            self._add_client_tool(client_tool)
        elif re.fullmatch(self._profile.provider_tools, kind):
            self._add_server_tool(declaration)
        elif self._has_functions_for(declaration):
            self._notes.note("provider_tool", f"The tool {kind!r} is not this provider's, so it is sent as a function.")
        else:
            self._notes.note("provider_tool", f"The provider-side tool {kind!r} is not this provider's.", lossy=True)

    def _is_function(self, name: str) -> bool:
        if name == MCP_APPROVAL and self.leaves_unpaired(name):
            return False  # A model that called it would take the approval for the deed.
        return name not in self.declared

    def _has_functions_for(self, declaration: JSON) -> bool:
        if any(name in self.tools for name in actions_of(declaration)):
            return True  # The actions that have no tool could not have run anywhere.
        return all(name in self.tools and self._is_function(name) for name in names_in(declaration))

    def _add_server_tool(self, declaration: JSON) -> None:
        name = declaration.get("name")
        if name in self.tools:
            # The provider would run its own in place of the caller's, where no approval could stop it.
            raise ValueError(f'Two tools are named {name!r}. Rename one, as in @tool("other_name").')
        self.provider_tools.append(declaration)

    def _add_client_tool(self, client_tool: ClientTool) -> None:
        for name in client_tool.names:
            if name in self.declared and name in self.tools and name != MCP_APPROVAL:
                raise ValueError(f"Two of this provider's declarations are named {name!r}. Bind only one of them.")
            self.declared[name] = client_tool
        for name in client_tool.free_text:
            if name in self.tools and free_text_parameter(self.tools[name]) is None:
                raise ValueError(f"The tool {name!r} is declared to take free text, so give it one string parameter.")
        self.provider_tools.append(client_tool.definition)

    def _check_count(self) -> None:
        limit = self._profile.max_tools
        count = len(self._function_tools) + len(self.provider_tools)
        if limit is not None and count > limit:
            raise ValueError(
                f"This provider takes at most {limit} tools, and {count} are bound, the last being "
                f"{list(self.tools)[-1:]}. Bind fewer, or use ToolSearchMiddleware or LLMToolSelectorMiddleware."
            )

    def _functions(self, strict_by_default: bool | None) -> list[WireTool]:
        rules = self._profile.strict if self._profile.strict_tools else None
        wanted_strict = set()
        translations = {}
        for name, tool in self._function_tools.items():
            wants_strict = strict_by_default if tool.strict is None else tool.strict
            if wants_strict:
                wanted_strict.add(name)
                translations[name] = self._translate(name, rules)
            else:
                translations[name] = self._translate(name, None)
        if rules is not None and wanted_strict:
            self._fit_strict_limits(translations, rules)

        for name, translation in translations.items():
            if translation.strict:
                self.strict_names.add(name)
            elif name in wanted_strict:
                reason = translation.why_not_strict or "this model has no strict mode"
                message = f"{name} is not strict, as {reason}. Its calls are still checked."
                self._notes.note("strict", message, lossy=True)

        functions = [self._function(tool, translations[name]) for name, tool in self._function_tools.items()]
        clashes = self.own_names.keys() & self.tools.keys()
        if clashes:
            raise ValueError(f"The tool {min(clashes)!r} has the name that another is sent under. Rename one.")
        return functions

    def _fit_strict_limits(self, translations: dict[str, Translation], rules: StrictRules) -> None:
        """Replace the strict translations that the request as a whole has no room for."""
        for name, translation in translations.items():
            if not translation.strict:
                continue
            limit = over_budget(rules, self.spent + translation.cost)
            if limit:
                translations[name] = self._not_strict(name, limit)
            else:
                self.spent += translation.cost

        all_strict = all(translation.strict for translation in translations.values())
        if rules.whole_request and not all_strict:
            for name, translation in translations.items():
                reason = translation.why_not_strict or "all tools must be strict, or none"
                translations[name] = self._not_strict(name, reason)

    def _not_strict(self, name: str, reason: str) -> Translation:
        return replace(self._translate(name, None), why_not_strict=reason)

    def _translate(self, name: str, rules: StrictRules | None) -> Translation:
        try:
            return translate(schema_of(self.tools[name]), self._profile, rules)
        except ValueError as error:
            raise ValueError(f"The schema of the tool {name!r} cannot be sent: {error}.") from None

    def _function(self, tool: BaseTool, translation: Translation) -> WireTool:
        for change in translation.changes:
            self._notes.note("schema", f"In the schema of {tool.name}, {change}.")
        extras = self._known_extras(tool)
        schema = self._with_parameter_aliases(tool.name, translation.schema)
        return WireTool(self.wire_name(tool.name), tool.description, schema, translation.strict, extras)

    def _known_extras(self, tool: BaseTool) -> JSON:
        if not tool.extras:
            return {}
        extras = dict(tool.extras)
        unknown = [key for key in extras if key not in self._profile.tool_extras]
        if unknown:
            self._notes.note("tool_extras", f"The extras {unknown} of {tool.name} are for another provider.")
        return omit(extras, *unknown)

    def _with_parameter_aliases(self, tool_name: str, schema: JSON) -> JSON:
        refused = _names_that_do_not_fit(self._profile.parameter_name, tuple(schema["properties"]))
        if not refused:
            return schema
        aliases = {name: alias(name) for name in refused}
        self._notes.note("parameter_name", f"Parameters of {tool_name} are sent under other names: {aliases}.")
        self.parameter_aliases[tool_name] = aliases
        properties = renamed(schema["properties"], aliases)
        required = [aliases.get(name, name) for name in schema.get("required", ())]
        return {**schema, "properties": properties, "required": required}

    # The switches.

    def _force(self, name: str) -> None:
        if name not in self.tools:
            self._force_provider_tool(name)
            return
        if name in self.declared:
            self._force_declared(name)
            return
        wire_name = self.wire_name(name)
        if "named" in self._profile.tool_choices:
            self.chosen = wire_name
            return
        self.functions = [tool for tool in self.functions if tool.name == wire_name]
        self.provider_tools = []
        self.allowed = (name,)
        self._force_the_only_tool(name)

    def _force_declared(self, name: str) -> None:
        declared = self.declared[name]
        if declared.can_be_named and "named" in self._profile.tool_choices:
            self.chosen = name
            return
        self.functions = []
        self.provider_tools = [declared.definition]
        self.allowed = (name,)
        self._force_the_only_tool(name)

    def _force_provider_tool(self, name: str) -> None:
        matching = [tool for tool in self.provider_tools if name in (name_of(tool), tool.get("type"))]
        if not matching:
            self.choice = None
            self._notes.note("tool_choice", f"{name} cannot be forced, as it is not sent.", lossy=True)
            return
        self.functions = []
        self.provider_tools = matching
        self._force_the_only_tool(name)

    def _force_the_only_tool(self, name: str) -> None:
        self.choice = "any"
        self._notes.note("tool_choice", f"To force {name}, it is the only tool sent.")

    def _fit_choice(self) -> None:
        obeyed = self._profile.tool_choices
        if self.choice == "any" and "any" not in obeyed:
            self.choice = None
            self.instructions.append("You must answer by calling a tool.")
            self._notes.note("tool_choice", "This model cannot be forced to call a tool, only told to.", lossy=True)
        elif self.choice == "none" and "none" not in obeyed:
            self.functions = []
            self.provider_tools = []
            self.allowed = ()
            self._notes.note("tool_choice", 'For tool_choice="none" the tools are left out.')
        elif self.choice == "auto" and not obeyed:
            self.choice = None

    def _fit_parallel(self) -> None:
        if self.parallel is None or self._profile.parallel_switch:
            return
        self.one_at_a_time = not self.parallel
        self.parallel = None
        if self.one_at_a_time:
            self.instructions.append("Call at most one tool in each reply.")
            self._notes.note("parallel_tool_calls", "The model is told to make one call; later ones are invalid.")
