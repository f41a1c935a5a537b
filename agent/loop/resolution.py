"""Resolving a call: the one place where its arguments become what the tool's function gets."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from toolcall import BaseTool
from toolcall._internal.json import JSON, omit
from toolcall.tools.base import ToolArgumentError
from toolcall.tools.execution import ResolvedArguments, injected_names, resolve_arguments
from toolcall.tools.resolved import for_comparison, for_display, innermost_at, is_json, to_plain, with_value
from toolcall.tools.schema import Path
from toolcall.tools.schema.factories import ChooseDefault
from toolcall.tools.traits import shared_attributes

from ..hooks.placeholders import conceal, obstacle_to_revealing, reveal
from ..hooks.requests import ToolCallRequest
from ..hooks.scope import RunHandle, current_scope
from .first_defaults import FirstDefaults

NEW_EACH_TIME = "<new each time>"


class InvalidCall(NamedTuple):
    """A call that its tool would refuse. `reason` is for the model."""

    reason: str


@dataclass(frozen=True)
class ResolvedCall:
    """A call as a reviewer needs to know it. Placeholders are still placeholders in all but `compared`.

    Attributes:
        arguments: What the function is to be called with. `None` if only a wrapper knows the tool.
        args: The given arguments, without those that the tool would not get.
        resolved_args: The arguments converted, with the defaults filled in.
        judged_args: The same with secrets unmasked, for `when`.
        compared: The same with real values for placeholders, which is never stored or shown.
        digest: Stands for the tool's name, `compared`, and the traits of the arguments.
        is_stable: It converts to the same values each time.
        generated: What default factories have made for it, as `FirstDefaults.used`.
        unrevealed: The call as it was before the reveal stage, if that stage only put in text.
    """

    request: ToolCallRequest
    arguments: ResolvedArguments | None
    args: JSON
    resolved_args: JSON
    judged_args: JSON
    compared: JSON
    digest: str
    is_stable: bool = True
    generated: frozenset[str] = frozenset()
    unrevealed: "ResolvedCall | None" = None


class Resolver:
    """Resolves the calls of one tools step.

    Args:
        model_args: The arguments that the model gave each call, by the call's id.
    """

    def __init__(self, run: RunHandle, model_args: dict[str, JSON]) -> None:
        self._run = run
        self._model_args = model_args

    def check_placeholders(self, tool: BaseTool, args: JSON) -> InvalidCall | None:
        """Return why the call cannot run, if its placeholders cannot be replaced by their values."""
        if obstacle := obstacle_to_revealing(self._run, args):
            return InvalidCall(f"{tool.name} was not run, since {obstacle}. Ask for it again.")
        return None

    def check_injected(self, tool: BaseTool, call_id: str, args: JSON) -> InvalidCall | None:
        """Return why the call cannot run, if an injected argument may be the model's own, as a wrapper has altered it.

        Such arguments are taken out of a reply, but only for the tools that were known then.
        """
        from_model = self._model_args[call_id]
        for name in injected_names(tool):
            if name in from_model and name in args and args[name] != from_model[name]:
                return InvalidCall(f"{tool.name} has no argument {name!r}. Call it again without that.")
        return None

    def with_injected(self, edited: ToolCallRequest, original: ToolCallRequest) -> ToolCallRequest:
        """Return an edited call with the arguments that code had injected, which a reviewer neither sees nor sets."""
        call = edited.tool_call
        if edited.tool is None:
            return edited
        from_code = omit(original.tool_call["args"], *self._model_args[call["id"]])
        injected = {name: from_code[name] for name in injected_names(edited.tool) if name in from_code}
        return replace(edited, tool_call={**call, "args": call["args"] | injected})

    def for_running(self, tool: BaseTool, call_id: str, args: JSON) -> ResolvedArguments | InvalidCall:
        """Return the arguments of a call that nobody reviews."""
        try:
            return self._resolve(tool, call_id, reveal(self._run, args))
        except ToolArgumentError as error:
            return InvalidCall(str(error))

    def for_review(self, request: ToolCallRequest) -> ResolvedCall | InvalidCall:
        """Return a call with all that is needed to ask about it, or to compare it with an approved one."""
        if request.tool is None:
            return self.without_tool(request)
        try:
            return self._with_tool(request, request.tool)
        except ToolArgumentError as error:
            return InvalidCall(str(error))

    def without_tool(self, request: ToolCallRequest) -> ResolvedCall:
        """Return a call whose arguments are taken as they are."""
        call = request.tool_call
        shown = to_plain(call["args"], for_display)
        compared = to_plain(call["args"], for_comparison)
        digest = self._digest("given", call["name"], compared)
        return ResolvedCall(request, None, shown, shown, compared, compared, digest)

    def _with_tool(self, request: ToolCallRequest, tool: BaseTool) -> ResolvedCall:
        call_id = request.tool_call["id"]
        given = request.tool_call["args"]
        args = reveal(self._run, given)
        defaults = FirstDefaults(self._run, call_id, tool.name, self._part_number(call_id, given), args)
        arguments = self._resolve(tool, call_id, args, defaults.choose)
        # A second resolution shows what is new each time.
        again = self._resolve(tool, call_id, args, defaults.choose)

        traits = arguments.traits(self._run.is_strict)
        lasting_traits = traits & again.traits(self._run.is_strict)
        converted = arguments.comparable()
        converted_again = again.comparable()
        changing = list(_differences(converted, converted_again))
        compared = converted
        shown = arguments.plain(for_display)
        for path in changing:
            if self._run.is_strict and _has_path(args, path):
                raise ValueError(
                    f"{tool.name} converts {'.'.join(map(str, path))} differently each time, so with strict_approval "
                    "no call of it could be approved. Compute that value inside the function."
                )
            # No approval could ever match a value that is new each time, so what it is made from is compared.
            stand_in = [NEW_EACH_TIME, to_plain(innermost_at(args, path), for_comparison)]
            if self._run.is_strict:
                stand_in += shared_attributes(innermost_at(converted, path), innermost_at(converted_again, path))
            compared = with_value(compared, path, stand_in)
            with suppress(LookupError, TypeError, AttributeError):  # It may be inside a secret.
                shown = with_value(shown, path, NEW_EACH_TIME)

        accepted = {name: value for name, value in arguments.validated.json.items() if name in given}
        return ResolvedCall(
            request,
            arguments,
            args=conceal(self._run, to_plain(accepted, for_display), given),
            resolved_args=conceal(self._run, shown, given),
            judged_args=conceal(self._run, converted, given, is_shown=False),
            compared=compared,
            digest=self._digest("resolved", tool.name, [compared, sorted(lasting_traits)]),
            is_stable=not changing and lasting_traits == traits,
            generated=frozenset(defaults.used),
        )

    def digest_of(self, arguments: ResolvedArguments, supplied: JSON) -> str:
        """Return what stands for the values that a function will get, with the plain ones that wrappers inject."""
        injected = {name: value for name, value in supplied.items() if is_json(value)}
        traits = sorted(arguments.traits(with_hidden_state=True))
        return self._digest("values", arguments.tool.name, [arguments.comparable(), traits, injected])

    def _part_number(self, call_id: str, args: JSON) -> int:
        """Return how many parts of a call a wrapper has made so far. To repeat the whole call is not to split it."""
        scope = current_scope.get()
        if scope is None or scope.path.task != call_id:
            return 0
        returned = self._run.log.state.progress.attempts_at(call_id).returned
        is_repeat = args == self._model_args[call_id] and all(attempt.args is None for attempt in returned)
        return 0 if is_repeat else scope.result_count

    def _resolve(
        self, tool: BaseTool, call_id: str, args: JSON, choose_default: ChooseDefault | None = None
    ) -> ResolvedArguments:
        try:
            return resolve_arguments(tool, args, choose_default=choose_default)
        except ToolArgumentError:
            from_wrappers = self._set_by_wrappers(call_id, args)
            if not from_wrappers:
                raise
        # Code means what it says: a wrapper may give a Unix time, or offer every tool an argument that only some take.
        arguments = resolve_arguments(tool, args, from_program=True, choose_default=choose_default)
        converted = arguments.comparable()
        unambiguous = {name: converted[name] for name in from_wrappers if name in converted}
        resolve_arguments(tool, omit(args, *from_wrappers) | unambiguous)  # The model's part gets no such credit.
        return arguments

    def _set_by_wrappers(self, call_id: str, args: JSON) -> list[str]:
        """Return the names of the arguments that have nothing of the model's left in them."""
        from_model = self._model_args[call_id]
        if not isinstance(args, dict):
            return []
        added = [name for name in args if name not in from_model]
        numbers = [name for name in from_model if isinstance(args.get(name), int | float)]
        return added + [name for name in numbers if args[name] != from_model[name]]

    def _digest(self, kind: str, tool_name: str, compared: Any) -> str:
        return self._run.log.state.derive(kind, tool_name, json.dumps(compared, sort_keys=True))


def _differences(one: Any, other: Any, path: Path = ()) -> Iterator[Path]:
    """Yield the innermost places at which two resolutions of the same arguments differ."""
    if one == other:
        return
    if isinstance(one, dict) and isinstance(other, dict) and (one.keys() == other.keys() or not path):
        for key in one:
            yield from _differences(one[key], other.get(key), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, (item, other_item) in enumerate(zip(one, other, strict=True)):
            yield from _differences(item, other_item, (*path, index))
    else:
        yield path


def _has_path(value: Any, path: Path) -> bool:
    try:
        reduce(getitem, path, value)
    except (LookupError, TypeError):
        return False
    return True
