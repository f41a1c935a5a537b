"""A picture of an agent's steps."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..hooks.stack import JUMPS

if TYPE_CHECKING:
    from ..agent import Agent

START, END = "__start__", "__end__"


@dataclass(frozen=True)
class Graph:
    """The steps that a run can reach, each with the steps that can follow it."""

    edges: dict[str, list[str]]

    @classmethod
    def of(cls, agent: "Agent") -> "Graph":
        """The graph of `agent`."""
        edges: dict[str, list[str]] = {}
        waiting = [START]
        for step in waiting:
            if step not in edges:
                edges[step] = list(dict.fromkeys(target or END for target in _targets(agent, step)))
                waiting += edges[step]
        return cls(edges)

    @property
    def nodes(self) -> list[str]:
        """The steps."""
        return list(self.edges)

    def draw_mermaid(self) -> str:
        """The graph as Mermaid text. A dotted edge is one of several that a step chooses among."""
        ids: dict[str, str] = {}
        for number, step in enumerate(self.edges):
            plain = re.sub(r"[^A-Za-z0-9_]", "_", step)
            ids[step] = f"{plain}_{number}" if plain in ids.values() else plain
        lines = ["graph TD"]
        for step, node in ids.items():
            label = re.sub(r"[^\w. ]", lambda match: f"#{ord(match[0])};", step)
            lines.append(f'    {node}(["{label.strip("_")}"])' if step in (START, END) else f'    {node}("{label}")')
        for step, targets in self.edges.items():
            lines += [f"    {ids[step]} {'-.->' if len(targets) > 1 else '-->'} {ids[target]}" for target in targets]
        return "\n".join(lines) + "\n"


def _targets(agent: "Agent", step: str) -> list[str | None]:
    stack = agent.stack
    again, finish = stack.first("before_model"), stack.first("after_agent")
    if step in (START, END):
        return [stack.first("before_agent")] if step == START else []
    if step == "tools":
        ends = agent.response_format or any(tool.return_direct for tool in agent.tools_by_name.values())
        return [again, finish] if ends else [again]
    targets = [stack.following(step)]
    if targets == ["tools"]:
        may_add = any(not hook.label.endswith(".dynamic_prompt") for hook in stack.hooks["wrap_model_call"])
        has_tools = agent.tools_by_name or may_add or stack.hooks["wrap_tool_call"]
        repeats = agent.response_format or len(agent.tools) > len(agent.tools_by_name)  # A retry, or a paused turn.
        targets = [*(["tools"] if has_tools else []), *([again] if repeats else []), finish]
    for jump in stack.state_hooks[step].jumps if step in stack.state_hooks else ():
        targets.append(None if jump == "end" and step.endswith(".after_agent") else stack.first(JUMPS[jump]))
    return targets
