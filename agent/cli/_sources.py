"""Loading the tools and histories that `check` is pointed at."""

import os
import pkgutil
import re
import runpy
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from toolcall import BaseMessage, BaseTool, SystemMessage, convert_to_messages
from toolcall._internal.json import JSON, omit
from toolcall.messages import serialize
from toolcall.tools.forms import as_tools
from toolcall.wire.prompt import SETTINGS

from ._files import display_name, read_file
from ._histories import (
    CONVERSATION_KEYS,
    OWN_FORMAT,
    collecting_losses,
    conversations_in,
    evident_format,
    read_conversation,
)
from ._io import BadInput, as_bad_input
from ._requests import SYSTEM_KEYS, TURNS_KEYS

_PYTHON_REFERENCE = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[\w.]+)")
_WRONG_SHAPE = "Expected a list of tools, an MCP tools/list result, or a list of messages."
_TOOL_KEYS = {"function", "parameters", "input_schema", "inputSchema", "properties"}
_OPTION_KEYS = (*SETTINGS, "tool_choice", "parallel_tool_calls")
_KNOWN_KEYS = (*_OPTION_KEYS, "tools", *CONVERSATION_KEYS, "model", "stream", "nextCursor", "_meta")


@dataclass
class Subject:
    """What is to be checked.

    Attributes:
        options: A saved request's tool choice and common settings.
        unchecked_keys: A saved request's other keys.
        remarks: What could not be read.
        has_more_pages: Whether the tools come from an MCP listing that has further pages.
    """

    tools: list[BaseTool | JSON] = field(default_factory=list)
    messages: list[BaseMessage] = field(default_factory=list)
    options: JSON = field(default_factory=dict)
    unchecked_keys: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    has_more_pages: bool = False


def load_subjects(source: str, prefix: str | None) -> list[Subject]:
    """Return what is in `module:name`, `file.py:name` or a JSON file: one subject, or one for each conversation.

    `prefix` names the format of the conversations, which is otherwise told from their shape. Raises `BadInput`.
    """
    if source.endswith(".py"):
        raise BadInput(f"Name the list of tools in that file, as in {source}:tools.")

    name = display_name(source)
    with as_bad_input(name):
        values = _load_values(source)
    subjects = []
    for number, value in enumerate(values, 1):
        with as_bad_input(f"{name}, conversation {number}" if len(values) > 1 else name):
            subjects.append(_read_subject(value, prefix))
    if not any(subject.tools or subject.messages for subject in subjects):
        raise BadInput(f"{name}: It holds no tools and no messages.")
    return subjects


def _read_subject(value: Any, prefix: str | None) -> Subject:
    try:
        with collecting_losses() as losses:
            subject = _to_subject(value, prefix)
    except (LookupError, AttributeError) as error:
        raise ValueError(f"A field is missing or has the wrong type: {error!r}.") from error
    subject.remarks += losses
    return subject


def combine(subjects: Iterable[Subject]) -> Subject:
    """Return one request with all that the subjects hold. Raises `ValueError` if two tools share a name."""
    whole = Subject()
    for subject in subjects:
        whole.tools += subject.tools
        whole.messages += subject.messages
        whole.options |= subject.options
        whole.unchecked_keys += subject.unchecked_keys
        whole.remarks += subject.remarks
        whole.has_more_pages |= subject.has_more_pages
    whole.tools = as_tools(whole.tools)
    return whole


def _load_values(source: str) -> list[Any]:
    reference = _PYTHON_REFERENCE.fullmatch(source)
    if reference and not os.path.exists(source):
        return [_import_value(reference["module"], reference["name"])]
    return _read_documents(source)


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


def _read_documents(path: str) -> list[Any]:
    values = read_file(path).values()
    conversations = conversations_in(values)
    if len(conversations) > 1 or (conversations[0] and isinstance(conversations[0], dict)):
        return conversations
    return values if len(values) == 1 else [_join_lines(values)]


def _join_lines(values: list[Any]) -> Any:
    """Return one document for a file's lines or events: tools, messages, or all that an MCP server said."""
    objects = [value for value in values if isinstance(value, dict)]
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


def _to_subject(value: Any, prefix: str | None) -> Subject:
    match value:
        case {"format": serialize.FORMAT}:
            return Subject(messages=read_conversation(value, OWN_FORMAT))
        case {"error": error}:
            raise ValueError(f"It holds an error reply: {error!r:.200}")
        case {"result": result}:
            return _to_subject(result, prefix)
        case {"tools": _} | {"messages": _} | {"input": _} | {"contents": _}:
            return _from_request(value, prefix)
        case Mapping() if _TOOL_KEYS.isdisjoint(value) and not _is_message(value):
            raise ValueError(_WRONG_SHAPE)

    is_single = isinstance(value, Mapping | BaseMessage) or callable(value)
    items = [value] if is_single else _to_list(value)
    if any(_is_message(item) for item in items):
        return Subject(messages=_to_messages(items, prefix))
    return Subject(tools=_to_tools(items))


def _from_request(request: Mapping[str, Any], prefix: str | None) -> Subject:
    """Read a saved request, or an MCP listing."""
    has_history = any(request.get(key) for key in TURNS_KEYS)
    if "contents" in request and "tools" in request:  # That wire's tools come in groups, which are not read.
        subject = _from_request(omit(dict(request), "tools"), prefix)
        subject.unchecked_keys.append("tools")
        return subject
    return Subject(
        messages=_to_messages(request, prefix) if has_history else [],
        tools=_to_tools(_to_list(request.get("tools"))),
        options={key: request[key] for key in _OPTION_KEYS if request.get(key) is not None},
        unchecked_keys=[key for key in request if key not in _KNOWN_KEYS],
        has_more_pages=bool(request.get("nextCursor")),
    )


def _to_messages(conversation: Any, prefix: str | None) -> list[BaseMessage]:
    """Read a request or a list of messages in the format of `prefix`, in its evident one, or as role dicts."""
    if prefix:
        return read_conversation(conversation, prefix)
    evident = evident_format(conversation)
    if evident is None:
        return _from_role_dicts(conversation)
    try:
        return read_conversation(conversation, evident)
    except ValueError:
        with suppress(ValueError, TypeError):  # Role dicts may mix the blocks of several formats.
            return _from_role_dicts(conversation)
        raise


def _from_role_dicts(conversation: Any) -> list[BaseMessage]:
    if not isinstance(conversation, Mapping):
        return convert_to_messages(conversation)
    prompts = [SystemMessage(conversation[key]) for key in SYSTEM_KEYS if conversation.get(key)]
    turns = _to_list(conversation.get("messages")) or conversation.get("input") or conversation.get("contents")
    return [*prompts, *convert_to_messages(turns or [])]


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise ValueError(_WRONG_SHAPE)
    return list(value)


def _is_message(item: Any) -> bool:
    match item:
        case BaseMessage() | {"role": _} | {"type": _, "content": _} | {"parts": _} | {"call_id": _} | [str(), _]:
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
