"""What a reviewer's edit must satisfy, and how the model is told of one."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from toolcall import BaseTool
from toolcall._internal.json import JSON, dumps
from toolcall.tools.execution import check_arguments, resolve_arguments
from toolcall.tools.resolved import for_limits
from toolcall.tools.schema import Schema

from ...errors import ResumeError
from ...hooks.placeholders import conceal, obstacle_to_revealing, reveal
from ...hooks.rules import ApprovalRule
from ...hooks.scope import RunHandle
from ...hooks.stack import Gate
from ...threads.interrupts import Review
from .masks import common_mask_in, shown_mask_in


class EditCheck:
    """Checks an edit as it arrives, so that a bad one is refused while its question is still open."""

    def __init__(self, run: RunHandle, tools: Mapping[str, BaseTool], gates: Sequence[Gate]) -> None:
        self._run = run
        self._tools = tools
        self._gates = {gate.name: gate for gate in gates}

    def check(self, action: Any, review: Review) -> JSON:
        """Return an `"edited_action"` as it is to be stored. Raises `ResumeError`."""
        args = action.get("args") if isinstance(action, dict) else None
        if not isinstance(args, dict):
            raise ResumeError('An edit needs "edited_action": {"name": ..., "args": {...}}.')
        tools = self._tools_for(review)
        name = action.get("name", review["name"])
        if name != review["name"] and name not in list(tools):
            raise ResumeError(f"The edit names no tool: {name!r}. Use one of: {', '.join(tools or [review['name']])}.")

        if mask := self._mask_in(args, review):
            raise ResumeError(
                f"The edit is refused. {mask!r} only stands for a value. Give the value, or leave it out."
            )

        try:
            if name in tools:
                if obstacle := obstacle_to_revealing(self._run, args):
                    raise ValueError(f"{obstacle[0].upper()}{obstacle[1:]}.")
                checked = check_edit(tools[name], reveal(self._run, args), self._limits(name, review))
            else:
                # A sub-agent's own placeholders are revealed, and the edit is checked again, inside its run.
                checked = check_edit(_stand_in(review), reveal(self._run, args), review.get("args_schema"))
        except ValueError as error:
            raise ResumeError(f"The edit is refused. {error}") from None
        return {"name": name, "args": conceal(self._run, checked, args)}

    def _mask_in(self, args: JSON, review: Review) -> str | None:
        calls = self._run.log.state.open_calls()
        model_args = [call["args"] for call in calls if call["id"] == review["tool_call_id"]]
        return shown_mask_in(args, review.get("masks", ())) or common_mask_in(args, model_args)

    def _tools_for(self, review: Review) -> Mapping[str, BaseTool]:
        own_tool = self._tools.get(review["name"])
        if own_tool is not None and own_tool.parameters != review.get("parameters", own_tool.parameters):
            return {}  # The call is a nested agent's or a wrapper's, and this agent's tool only shares its name.
        return self._tools

    def _limits(self, tool_name: str, review: Review) -> JSON | None:
        if tool_name == review["name"]:
            return review.get("args_schema")
        gate = self._gates.get(review.get("gate", ""))
        return limits_for_rename(gate and gate.rule_for(tool_name), tool_name)


def _stand_in(review: Review) -> BaseTool:
    """Return a tool with the JSON Schema of one that this agent does not have."""
    return BaseTool(name=review["name"], args_schema=review.get("parameters", {"type": "object"}))


def check_edit(tool: BaseTool, args: JSON, limits: JSON | None) -> JSON:
    """Return the edited `args` as the tool reads them. Raises `ValueError` if they do not fit it, or `limits`."""
    json.dumps(args, allow_nan=False, default=repr)
    checked = check_arguments(tool, args, refuse_unknown=True)
    if limits is not None:
        schema = Schema(limits)
        schema.read(args)
        converted = resolve_arguments(tool, checked).plain(for_limits)
        schema.check_bounds(_without_defaults_of_none(converted, checked))
    return checked


def limits_for_rename(rule: ApprovalRule | None, tool_name: str) -> JSON | None:
    """Return the limits on an edit that turns a call into one of a tool with this rule. Raises `ValueError`."""
    if rule is None:
        return None
    if "edit" not in rule.allowed_decisions:
        raise ValueError(f"A reviewer may not write a call to {tool_name}.")
    return rule.args_schema


def _without_defaults_of_none(converted: JSON, given: JSON) -> JSON:
    return {name: value for name, value in converted.items() if value is not None or name in given}


def notice_of(edit: JSON, rule: ApprovalRule) -> str:
    """Return the text that starts the result of an edited call."""
    if rule.edit_notice is None:
        return ""
    return f"{rule.edit_notice} They changed it to {edit['name']}({dumps(edit['args'])}).\n\n"
