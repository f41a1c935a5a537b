"""How other packages check, prepare and run a tool.

Preparing and running are separate, so that an agent can log the start of a call between the check and the effect.
"""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

from .._internal.json import JSON, omit
from .._internal.mode import ASYNC, SYNC, Mode
from .base import BaseTool, BoundFunction
from .injection import NOTHING_SUPPLIED, Supplied
from .resolved import HiddenExtra, LeafWriter, Opaque, fields_of, for_comparison, for_display, to_plain
from .results import ReturnListener
from .runtime import ToolRuntime
from .schema import AbsentNulls, Schema, Validated
from .schema.factories import ChooseDefault
from .sources import consumed_arguments, values_by_key, with_sources
from .traits import aliases_of, bound_by, classes_in, hidden_state_in, only_hashable, values_in


@dataclass(frozen=True)
class PreparedCall:
    """A function with its arguments. Nothing has run yet."""

    tool: BaseTool
    function: BoundFunction

    def run(self, call_id: str, mode: Mode) -> Awaitable[Any]:
        """Run the function, and return its `ToolMessage` or `ToolOutput`."""
        return self.tool._run_bound(self.function, call_id, mode)


@dataclass(frozen=True)
class ResolvedArguments:
    """A call's arguments, checked and converted. What `plain` describes is the very thing that `bind` passes on."""

    tool: BaseTool
    validated: Validated

    def plain(self, write_leaf: LeafWriter) -> JSON:
        """Return the arguments as the function will get them: converted, and with its defaults filled in."""
        given = to_plain(self.validated.json, write_leaf)
        converted = to_plain(self.validated.typed, write_leaf, values_by_key(given))
        if isinstance(converted, dict):
            converted = {name: value for name, value in converted.items() if not self._is_replaced_by_field(name)}
        values: JSON = with_sources(converted, given, self.tool._schema.keeps_places, write_leaf is for_display)
        for name, default in self.tool._defaults_outside_validation().items():
            if name not in values:
                values[name] = to_plain(default, write_leaf)
        return values

    def _is_replaced_by_field(self, name: str) -> bool:
        """A function has one parameter of each name, and gets the field's value for it."""
        if not isinstance(name, HiddenExtra) or self.tool._given_schema is None:
            return False
        return name.instance in getattr(type(self.validated.typed), "model_fields", ())

    def comparable(self) -> JSON:
        """Return `plain` for a comparison, with what a reviewer is not shown but the function depends on."""
        values = self.plain(for_comparison)
        # The defaults that the schema leaves out are not shown, since they may be secrets.
        values |= _immutable(omit(self._function_defaults(), *values))
        if not self.tool._schema.keeps_places:
            values |= consumed_arguments(values, to_plain(self.validated.json, for_comparison))
        return values

    def traits(self, with_hidden_state: bool) -> set[str]:
        """Return what else the function can tell about its arguments, which `comparable` writes as mere JSON.

        Args:
            with_hidden_state: Also what may differ between two processes of one program, such as a bound token.
        """
        defaults = omit(self._function_defaults(), *self._passed_names())
        arguments = dict(fields_of(self.validated.typed) or {})
        arguments["<defaults>"] = only_hashable(defaults)
        if not with_hidden_state:
            return classes_in(arguments)

        arguments["<bound>"] = only_hashable(self._bound_values())
        traits = classes_in(arguments) | hidden_state_in(arguments)
        traits |= values_in({name: arguments[name] for name in ("<defaults>", "<bound>")})
        if self.tool._given_schema is not None:  # An inferred schema's fields are numbered.
            traits |= aliases_of(self.validated.typed)
        return traits

    def _passed_names(self) -> list[str]:
        if not self.tool._runnable or fields_of(self.validated.typed) is None:
            return []
        return list(self.tool._signature.keywords(self.validated.typed))

    def _function_defaults(self) -> JSON:
        """Return the defaults that the schema leaves to the tool's function, and those of its other functions."""
        if not self.tool._runnable:
            return {}
        defaults = self.tool._signature.defaults | self.tool._signature.hidden_defaults
        for label, function in self._functions().items():
            if function != self.tool._function(SYNC):
                unset = omit(_defaults_of(function), *self.validated.json)
                defaults |= {f"{name} ({label})": default for name, default in unset.items()}
        return defaults

    def _bound_values(self) -> JSON:
        """Return the values that are bound to the tool's functions."""
        bound: JSON = {}
        for label, function in self._functions().items():
            if isinstance(function, partial):
                bound |= {f"{name} ({label})": value for name, value in bound_by(function).items()}
        return bound

    def _functions(self) -> dict[str, Callable[..., Any]]:
        """An approval holds whichever of them the next run calls."""
        if not self.tool._runnable:
            return {}
        return {"sync": self.tool._users_function(SYNC), "async": self.tool._users_function(ASYNC)}

    def bind(self, runtime: ToolRuntime[Any, Any] | None, mode: Mode, added: JSON | None = None) -> PreparedCall:
        """Return the tool's function with these arguments, and with the injected ones that code has `added`."""
        supplied = Supplied(added) if added else NOTHING_SUPPLIED
        return PreparedCall(self.tool, self.tool._prepare_function(self.validated, runtime, mode, supplied))


def _defaults_of(function: Callable[..., Any]) -> JSON:
    try:
        parameters = signature(function).parameters
    except ValueError:  # Some built-ins have no signature.
        return {}
    # The keywords of a `partial` look like defaults, and are compared by another rule.
    bound = function.keywords if isinstance(function, partial) else ()
    defaults = {name: each.default for name, each in parameters.items() if each.default is not each.empty}
    return omit(defaults, *bound)


def _immutable(values: JSON) -> JSON:
    """Return the hashable `values` as JSON, without those that JSON cannot describe, such as a client."""
    written = {name: to_plain(value, for_comparison) for name, value in only_hashable(values).items()}
    return {name: value for name, value in written.items() if not isinstance(value, Opaque)}


def can_run(tool: BaseTool) -> bool:
    """Return whether `tool` has something to run, and is not only a definition."""
    return tool._runnable or isinstance(tool._given_schema, type)


def injected_names(tool: BaseTool) -> list[str]:
    """Return the arguments that code may add to a call of `tool`, and that its schema does not have."""
    return tool._signature.hidden if tool._runnable else []


def schema_of(tool: BaseTool) -> Schema:
    """Return the schema that validates the tool's arguments."""
    return tool._schema


def tool_for_schema(schema: Schema, **settings: Any) -> BaseTool:
    """Return a tool with no function, whose arguments `schema` validates. The settings are those of `BaseTool`."""
    tool = BaseTool(**settings)
    tool._schema = schema
    # Its arguments are an answer, and nothing runs on them.
    tool._unknown_by_default = "keep"
    return tool


def check_arguments(
    tool: BaseTool, args: Any, *, nulls: AbsentNulls = AbsentNulls.SHOWN_AS_DEFAULT, refuse_unknown: bool = False
) -> JSON:
    """Return `args` as JSON that fits the tool's schema, without what the tool would not get.

    Raises `ToolArgumentError`. With `refuse_unknown`, it does so for any unknown argument, whatever the tool's setting.
    """
    arguments = tool._validate_arguments(args, nulls=nulls, refuse_unknown=refuse_unknown)
    checked: JSON = arguments.json
    return checked


def resolve_arguments(
    tool: BaseTool, args: Any, *, from_program: bool = False, choose_default: ChooseDefault | None = None
) -> ResolvedArguments:
    """Check and convert `args`. Raises `ToolArgumentError`."""
    validated = tool._resolve_arguments(args, from_program=from_program, choose_default=choose_default)
    return ResolvedArguments(tool, validated)


def keeping_value(tool: BaseTool) -> BaseTool:
    """Return a copy of `tool` whose result has the artifact `{"value": ...}`, if the function returns JSON."""
    keeping = copy.copy(tool)
    keeping._keeps_value = True
    return keeping


def on_return(tool: BaseTool, listener: ReturnListener) -> BaseTool:
    """Return a copy of `tool` that passes its function's own return value to `listener`."""
    watched = copy.copy(tool)
    watched._return_listeners = (*tool._return_listeners, listener)
    return watched
