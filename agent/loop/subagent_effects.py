"""What the sub-agents of an unfinished call have done, according to their logs."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import product

from ..threads.events import Routed, StepEnded, ToolStarted
from ..threads.log import ThreadLog, stored_kind
from ..threads.tasks import TaskPath, is_within


def tools_started_in(log: ThreadLog, tool: TaskPath) -> list[str]:
    """Return the name of each tool that a sub-agent has started inside `tool`."""
    return [name for names in tools_started_by_run(log, tool).values() for name in names]


def tools_started_for_call(log: ThreadLog, call_id: str) -> list[str]:
    """Return the name of each tool that a sub-agent has started in any attempt at a call."""
    with log.lock:
        children = dict(log.state.progress.children)
    names = []
    for path, logs in children.items():
        if is_within(path, call_id):
            names += [name for texts in logs.values() for name in _started_tools(texts)]
    return names


def tools_started_by_run(log: ThreadLog, tool: TaskPath, only_unfinished: bool = False) -> dict[str, list[str]]:
    """Return the tools that each sub-agent inside `tool` has started, by its log's key."""
    with log.lock:
        logs = dict(log.state.progress.children.get(str(tool), {}))
    return {key: _started_tools(texts) for key, texts in logs.items() if not (only_unfinished and _has_finished(texts))}


def has_effects_before_edit(log: ThreadLog, call: TaskPath) -> bool:
    """Return whether a sub-agent started a tool before `call` was edited, and none has run for it since."""
    if call.revision == 0:
        return False
    with log.lock:
        children = dict(log.state.progress.children)
    if any(path.startswith(f"{call}/") for path in children):
        return False
    return bool(tools_started_for_call(log, call.task))


def has_effects_elsewhere(log: ThreadLog, tool: TaskPath, return_count: int) -> bool:
    """Return whether this tool's sub-agents have acted for its call in logs that it would not find at `tool`."""
    if not log.state.progress.children:
        return False
    places = product(range(tool.revision + 1), range(return_count + 1))
    paths = (tool._replace(revision=revision, returns=returns) for revision, returns in places)
    return any(tools_started_in(log, path) for path in paths if path != tool)


def describe_effects(tool_names: Iterable[str]) -> str:
    """Return a sentence for the model on the tools that a sub-agent has started, or nothing if there are none."""
    names = list(tool_names)
    if not names:
        return ""
    tools = count_names(names)
    return f"Before it stopped, its agent ran: {tools}. That may have taken effect. Check before you repeat any."


def count_names(tool_names: Iterable[str]) -> str:
    """Return a list such as "pay (2 times), email"."""
    counts = Counter(tool_names)
    return ", ".join(name if count == 1 else f"{name} ({count} times)" for name, count in counts.items())


def _started_tools(texts: list[str]) -> list[str]:
    """Return one name for each call, however many attempts it took."""
    starts = [ToolStarted.from_json(json.loads(text)) for text in texts if stored_kind(text) is ToolStarted]
    return list({start.call_id: start.tool_name for start in starts}.values())


def _has_finished(texts: list[str]) -> bool:
    """A run has ended when the last event that names a next step names none."""
    for text in reversed(texts):
        if stored_kind(text) in (StepEnded, Routed):
            return json.loads(text)["next"] is None
    return False
