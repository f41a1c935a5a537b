"""OpenAI's deferred loading. An `additional_tools` item defines tools from its place in the input on."""

from collections.abc import Callable, Iterator
from itertools import groupby

from toolcall._internal.json import JSON, omit
from toolcall.wire import WireTool
from toolcall.wire.deferred import Deferred


def with_added_tools(items: list[JSON], deferred: Deferred, define: Callable[[WireTool], JSON]) -> list[JSON]:
    """Return the input with each deferred tool defined after the results of the turn that added it."""
    if not deferred.by_result:
        return items
    names = {tool.name for tool in deferred.tools}
    result: list[JSON] = []
    for are_results, group in groupby(items, _is_result):
        if not are_results:
            result += _with_namespaces(group, names)
            continue
        added: list[WireTool] = []
        for item in group:
            result.append(item)
            added += deferred.by_result.get(item.get("call_id", ""), ())
        if added:
            definitions = [omit(define(tool), "defer_loading") for tool in added]
            result.append({"type": "additional_tools", "role": "developer", "tools": definitions})
    return result


def _is_result(item: JSON) -> bool:
    return str(item.get("type")).endswith(("_output", "_response"))


def _with_namespaces(items: Iterator[JSON], names: set[str]) -> Iterator[JSON]:
    """The server puts an added tool in a namespace of its own name, which another provider's call to it lacks."""
    for item in items:
        if item.get("type") == "function_call" and item["name"] in names:
            yield {"namespace": item["name"], **item}
        else:
            yield item
