"""A picture of an agent's steps."""

import re
from collections import deque
from dataclasses import dataclass

from ..threads.steps import TOOLS, Phase, Step
from .definition import Definition

START = "__start__"
END = "__end__"


@dataclass(frozen=True)
class Graph:
    """The steps that a run can reach, each with the steps that can follow it."""

    edges: dict[str, list[str]]

    @classmethod
    def of(cls, agent: Definition) -> "Graph":
        """Return the graph of `agent`."""
        first = agent.stack.first(Phase.BEFORE_AGENT)
        edges = {START: [_node(first)]}
        unvisited = deque([first])
        while unvisited:
            step = unvisited.popleft()
            if _node(step) not in edges:
                targets = list(dict.fromkeys(_targets(agent, step)))
                edges[_node(step)] = [_node(target) for target in targets]
                unvisited += targets
        return cls(edges)

    @property
    def nodes(self) -> list[str]:
        """The steps."""
        return list(self.edges)

    def draw_mermaid(self) -> str:
        """Return the graph as Mermaid text. A dotted edge is one of several that a step chooses among."""
        ids = _mermaid_ids(self.nodes)
        lines = ["graph TD"]
        for node in self.nodes:
            lines.append(f"    {ids[node]}{_mermaid_shape(node)}")
        for node, targets in self.edges.items():
            arrow = "-.->" if len(targets) > 1 else "-->"
            for target in targets:
                lines.append(f"    {ids[node]} {arrow} {ids[target]}")
        return "\n".join(lines) + "\n"


def _node(step: Step | None) -> str:
    return END if step is None else str(step)


def _targets(agent: Definition, step: Step | None) -> list[Step | None]:
    if step is None:
        return []
    if step == TOOLS:
        return _after_tools(agent)

    stack = agent.stack
    following = stack.following(step)
    targets = _after_reply(agent) if following == TOOLS else [following]
    if hook := stack.state_hooks.get(step):
        targets += [stack.jump_target(step, jump) for jump in hook.jumps]
    return targets


def _after_tools(agent: Definition) -> list[Step | None]:
    targets = [agent.stack.first(Phase.BEFORE_MODEL)]
    if agent.response_format or any(tool.return_direct for tool in agent.tools_by_name.values()):
        targets.append(agent.stack.first(Phase.AFTER_AGENT))
    return targets


def _after_reply(agent: Definition) -> list[Step | None]:
    stack = agent.stack
    targets: list[Step | None] = []
    may_add_tools = any(hook.name != "dynamic_prompt" for hook in stack.model_wrappers)
    if agent.tools_by_name or may_add_tools or stack.has_tool_wrappers:
        targets.append(TOOLS)
    # A bad structured answer is retried, and a provider may pause its turn while it runs tools of its own.
    has_provider_tools = len(agent.tools) > len(agent.tools_by_name)
    if agent.response_format or has_provider_tools:
        targets.append(stack.first(Phase.BEFORE_MODEL))
    targets.append(stack.first(Phase.AFTER_AGENT))
    return targets


def _mermaid_ids(nodes: list[str]) -> dict[str, str]:
    ids: dict[str, str] = {}
    for number, node in enumerate(nodes):
        node_id = re.sub(r"[^A-Za-z0-9_]", "_", node)
        if node_id in ids.values():
            node_id += f"_{number}"
        ids[node] = node_id
    return ids


def _mermaid_shape(node: str) -> str:
    if node in (START, END):
        return f'(["{node.strip("_")}"])'
    label = re.sub(r"[^\w. ]", lambda match: f"#{ord(match[0])};", node)
    return f'("{label}")'
