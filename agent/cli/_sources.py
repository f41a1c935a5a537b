"""The tools and histories that `check` is pointed at."""

import pkgutil
import re
import runpy
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from operator import attrgetter
from os.path import abspath, dirname, exists
from types import SimpleNamespace
from typing import Any, NamedTuple

from toolcall import BaseMessage, BaseTool, convert_to_messages
from toolcall._internal.json import JSON
from toolcall.messages import loads, serialize
from toolcall.tools.forms import as_tools
from toolcall.wire.adapter import SETTINGS
from toolcall.wire.sse import looks_like_events, split_events

from ._io import BadInput, as_bad_input, named, read

_EXPECTED = "Expected a list of tools, an MCP tools/list result, or a list of messages."
_DEFINES_A_TOOL = {"function", "parameters", "input_schema", "inputSchema", "properties"}
_OPTIONS = (*SETTINGS, "tool_choice", "parallel_tool_calls")
_ACCOUNTED_FOR = (*_OPTIONS, "tools", "messages", "input", "model", "stream", "nextCursor", "_meta")


class Subject(NamedTuple):
    """What is to be checked.

    Attributes:
        more: It is an MCP listing that has further pages.
        options: A saved request's tool choice and common settings.
        unread: Its other keys.
    """

    tools: list[BaseTool | JSON]
    messages: list[BaseMessage]
    more: bool = False
    options: Mapping[str, Any] = {}
    unread: tuple[str, ...] = ()


def load(source: str) -> Subject:
    """The tools and messages in `module:name`, `file.py:name` or a JSON file."""
    reference = None if exists(source) else re.fullmatch(r"([\w.]+|.+\.py):([\w.]+)", source)
    if source.endswith(".py"):
        raise BadInput(f"Name the list of tools in that file, as in {source}:tools.")
    with as_bad_input(named(source)):
        try:
            subject = _subject(_imported(*reference.groups()) if reference else _document(source))
        except (LookupError, AttributeError) as error:
            raise ValueError(f"A field is missing or has the wrong type: {error!r}.") from error
        if not subject.tools and not subject.messages:
            raise ValueError("It holds no tools and no messages.")
    return subject


def _imported(module: str, name: str) -> Any:
    is_file = module.endswith(".py")
    sys.path.insert(0, abspath(dirname(module) if is_file else ""))
    try:
        with redirect_stdout(sys.stderr):
            if is_file:
                return attrgetter(name)(SimpleNamespace(**runpy.run_path(module)))
            return pkgutil.resolve_name(f"{module}:{name}")
    except (Exception, SystemExit) as error:  # The user's own code runs here.
        raise BadInput(f"Cannot load {name} from {module}: {type(error).__name__}: {error}") from error


def _document(path: str) -> Any:
    saved = read(path)
    if looks_like_events(data := saved.text.encode()):  # An MCP server may answer over HTTP with events.
        return (split_events(data) or [None])[-1]
    document = saved.json()
    return loads(saved.text) if isinstance(document, dict) and document.get("format") == serialize.FORMAT else document


def _subject(value: Any) -> Subject:
    match value:
        case {"error": error}:
            raise ValueError(f"It holds an error reply: {error!r:.200}")
        case {"result": result}:
            return _subject(result)
        case {"tools": _} | {"messages": _} | {"input": _}:
            messages = convert_to_messages(_listed(value.get("messages")) or value.get("input") or [])
            options = {key: value[key] for key in _OPTIONS if value.get(key) is not None}
            unread = tuple(key for key in value if key not in _ACCOUNTED_FOR)
            tools = _tools(_listed(value.get("tools")))
            return Subject(tools, messages, bool(value.get("nextCursor")), options, unread)
        case Mapping() if not (value.keys() & _DEFINES_A_TOOL or _is_message(value)):
            raise ValueError(_EXPECTED)
    items = [value] if isinstance(value, Mapping | BaseMessage) or callable(value) else _listed(value)
    return Subject([], convert_to_messages(items)) if any(map(_is_message, items)) else Subject(_tools(items), [])


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable | None):
        raise ValueError(_EXPECTED)
    return list(value or ())


def _is_message(item: Any) -> bool:
    match item:
        case BaseMessage() | {"role": _} | {"type": _, "content": _} | [str(), _]:
            return True
    return False


def _tools(items: list[Any]) -> list[BaseTool | JSON]:
    tools = as_tools(items)
    for number, tool in enumerate(tools, 1):
        # The library passes any other dict through as a provider-side tool, which is named by its type or only key.
        if isinstance(tool, dict) and "type" not in tool and [type(value) for value in tool.values()] != [dict]:
            raise ValueError(f'Item {number} is not a tool, as it has no "name": {tool!r:.120}')
    return tools
