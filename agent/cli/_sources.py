"""Loading the tools and histories that `check` is pointed at."""

import os
import pkgutil
import re
import runpy
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from toolcall import BaseMessage, BaseTool, convert_to_messages
from toolcall._internal.json import JSON
from toolcall.messages import loads, serialize
from toolcall.tools.forms import as_tools
from toolcall.wire.prompt import SETTINGS

from ._files import display_name, read_file
from ._io import BadInput, as_bad_input

_PYTHON_REFERENCE = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[\w.]+)")
_WRONG_SHAPE = "Expected a list of tools, an MCP tools/list result, or a list of messages."
_TOOL_KEYS = {"function", "parameters", "input_schema", "inputSchema", "properties"}
_OPTION_KEYS = (*SETTINGS, "tool_choice", "parallel_tool_calls")
_KNOWN_KEYS = (*_OPTION_KEYS, "tools", "messages", "input", "model", "stream", "nextCursor", "_meta")


@dataclass
class Subject:
    """What is to be checked.

    Attributes:
        options: A saved request's tool choice and common settings.
        unchecked_keys: A saved request's other keys.
        has_more_pages: Whether the tools come from an MCP listing that has further pages.
    """

    tools: list[BaseTool | JSON] = field(default_factory=list)
    messages: list[BaseMessage] = field(default_factory=list)
    options: JSON = field(default_factory=dict)
    unchecked_keys: list[str] = field(default_factory=list)
    has_more_pages: bool = False


def load_subject(source: str) -> Subject:
    """Return the tools and messages in `module:name`, `file.py:name` or a JSON file. Raises `BadInput`."""
    if source.endswith(".py"):
        raise BadInput(f"Name the list of tools in that file, as in {source}:tools.")

    with as_bad_input(display_name(source)):
        try:
            subject = _to_subject(_load_value(source))
        except (LookupError, AttributeError) as error:
            raise ValueError(f"A field is missing or has the wrong type: {error!r}.") from error
        if not subject.tools and not subject.messages:
            raise ValueError("It holds no tools and no messages.")
    return subject


def combine(subjects: Iterable[Subject]) -> Subject:
    """Return one request with all that the subjects hold. Raises `ValueError` if two tools share a name."""
    whole = Subject()
    for subject in subjects:
        whole.tools += subject.tools
        whole.messages += subject.messages
        whole.options |= subject.options
        whole.unchecked_keys += subject.unchecked_keys
        whole.has_more_pages |= subject.has_more_pages
    whole.tools = as_tools(whole.tools)
    return whole


def _load_value(source: str) -> Any:
    reference = _PYTHON_REFERENCE.fullmatch(source)
    if reference and not os.path.exists(source):
        return _import_value(reference["module"], reference["name"])
    return _read_document(source)


def _import_value(module: str, name: str) -> Any:
    is_file = module.endswith(".py")
    folder = os.path.dirname(module) if is_file else os.curdir
    sys.path.insert(0, os.path.abspath(folder))
    try:
        with redirect_stdout(sys.stderr):
            if is_file:
                namespace = SimpleNamespace(**runpy.run_path(module))
                return attrgetter(name)(namespace)
            return pkgutil.resolve_name(f"{module}:{name}")
    except (Exception, SystemExit) as error:  # The user's own code runs here.
        raise BadInput(f"Cannot load {name} from {module}: {type(error).__name__}: {error}") from error


def _read_document(path: str) -> Any:
    saved = read_file(path)
    values = saved.values()
    if len(values) != 1:
        return _join_lines(values)

    document = values[0]
    if isinstance(document, dict) and document.get("format") == serialize.FORMAT:
        return loads(saved.text)
    return document


def _join_lines(values: list[Any]) -> Any:
    """Return one document for a file's lines or events: tools, messages, or all that an MCP server said."""
    objects = [value for value in values if isinstance(value, dict)]
    if any("messages" in value or "input" in value for value in objects):
        raise ValueError("It holds several requests or histories. Check one at a time.")

    pages = [page for value in objects if (page := _listing_in(value))]
    is_traffic = any("jsonrpc" in value for value in objects)
    if not is_traffic and len(pages) < len(values):
        return values
    if not pages:
        return values[-1] if values else None
    tools = [tool for page in pages for tool in _to_list(page["tools"])]
    return {**pages[-1], "tools": tools}


def _listing_in(value: JSON) -> JSON | None:
    match value:
        case {"result": {"tools": list()} as listing} | ({"tools": list()} as listing):
            return dict(listing)
    return None


def _to_subject(value: Any) -> Subject:
    match value:
        case {"error": error}:
            raise ValueError(f"It holds an error reply: {error!r:.200}")
        case {"result": result}:
            return _to_subject(result)
        case {"tools": _} | {"messages": _} | {"input": _}:
            return _from_request(value)
        case Mapping() if _TOOL_KEYS.isdisjoint(value) and not _is_message(value):
            raise ValueError(_WRONG_SHAPE)

    is_single = isinstance(value, Mapping | BaseMessage) or callable(value)
    items = [value] if is_single else _to_list(value)
    if any(_is_message(item) for item in items):
        return Subject(messages=convert_to_messages(items))
    return Subject(tools=_to_tools(items))


def _from_request(request: Mapping[str, Any]) -> Subject:
    """Read a saved request, or an MCP listing."""
    history = _to_list(request.get("messages")) or request.get("input") or []
    return Subject(
        messages=convert_to_messages(history),
        tools=_to_tools(_to_list(request.get("tools"))),
        options={key: request[key] for key in _OPTION_KEYS if request.get(key) is not None},
        unchecked_keys=[key for key in request if key not in _KNOWN_KEYS],
        has_more_pages=bool(request.get("nextCursor")),
    )


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise ValueError(_WRONG_SHAPE)
    return list(value)


def _is_message(item: Any) -> bool:
    match item:
        case BaseMessage() | {"role": _} | {"type": _, "content": _} | [str(), _]:
            return True
    return False


def _to_tools(items: list[Any]) -> list[BaseTool | JSON]:
    tools = as_tools(items)
    for number, tool in enumerate(tools, 1):
        # The library passes any dict that it does not recognize through as a provider-side tool.
        if isinstance(tool, dict) and not _is_provider_tool(tool):
            raise ValueError(f'Item {number} is not a tool, as it has no "name": {tool!r:.120}')
    return tools


def _is_provider_tool(tool: JSON) -> bool:
    """Return whether a dict is named by its type, or by its only key as in `{"googleSearch": {}}`."""
    value_types = [type(value) for value in tool.values()]
    return "type" in tool or value_types == [dict]
