"""Every way of writing a tool, brought to one."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any

from pydantic import BaseModel
from typing_extensions import is_typeddict

from .._internal.json import JSON, omit
from .base import BaseTool, from_function
from .signature import read_docstring

ToolLike = BaseTool | Callable[..., Any] | type | Mapping[str, Any]

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
# The fields of an MCP listing that are about the tool, not for a provider.
_LISTING_KEYS = ("title", "annotations", "outputSchema", "icons", "execution", "_meta")
# Providers' fields that hold an object or a list, and are not the schema of the parameters.
_OTHER_KEYS: tuple[str, ...] = ("cache_control", "input_examples", "allowed_callers", "output_schema", "response")
_OTHER_KEYS += ("responseJsonSchema", "response_json_schema")


def as_tools(tools: Iterable[ToolLike]) -> list[BaseTool | JSON]:
    """Tool objects for everything that the client runs, and dicts for what the provider runs."""
    if isinstance(tools, Mapping | str) or not isinstance(tools, Iterable):
        raise TypeError(f"Pass tools as a list: [{tools!r:.80}].")
    converted = [_as_tool(item) for item in tools]
    names = {str(item["name"]) for item in converted if isinstance(item, dict) and "name" in item}
    for item in converted:
        if isinstance(item, BaseTool):
            if not item.name or not isinstance(item.name, str):
                raise ValueError(f"A tool needs a name; one with the description {item.description!r:.80} has none.")
            if item.name in names:
                raise ValueError(f'Two tools are named {item.name!r}. Rename one, as in @tool("other_name").')
            names.add(item.name)
            _ = item.parameters  # A bad schema fails now, not at the first request.
    return converted


def _as_tool(item: Any) -> BaseTool | JSON:
    if isinstance(item, BaseTool):
        return item
    if isinstance(item, Mapping):
        return _from_dict(dict(item))
    if inspect.isclass(item):
        if not (issubclass(item, BaseModel) or is_dataclass(item) or is_typeddict(item)):
            raise TypeError(f"{item.__name__} is not a Pydantic model, dataclass or TypedDict. Pass an instance?")
        written = vars(item).get("__doc__") or ""
        description, notes = read_docstring("" if written.startswith(f"{item.__name__}(") else written)
        made = BaseTool(name=item.__name__, description=description, args_schema=item)
        made._parameter_notes = notes
        return made
    if callable(item):
        return from_function(item, needs_description=False)
    raise TypeError(f"{item!r:.80} is not a tool. Use a function, a @tool, a Pydantic class or a dict.")


def _from_dict(given: JSON) -> BaseTool | JSON:
    kind = given.get("type")
    has_schema = any(key in given for key in _SCHEMA_KEYS)
    only_title = "title" in given and "name" not in given
    if kind == "function" and isinstance(given.get("function"), Mapping):
        given = {**omit(given, "function"), **given["function"]}
    elif kind == "object" or (kind is None and not has_schema and ("properties" in given or only_title)):
        if "title" not in given:
            raise ValueError('A JSON Schema needs a "title" to be a tool: it becomes the name.')
        return BaseTool(name=given["title"], description=given.get("description", ""), args_schema=given)
    elif not (kind == "function" or (kind is None and "name" in given) or (kind == "custom" and has_schema)):
        return given
    schema = schema_in(given)
    extras = omit(given, "type", "name", "description", "strict", *_SCHEMA_KEYS, *_LISTING_KEYS)
    for key, value in omit(extras, *_OTHER_KEYS).items() if schema is None else ():
        if value and not isinstance(value, str | int | float):
            raise ValueError(
                f"The tool {given.get('name')!r} has {key!r}, which is not read as its schema. "
                'Put a JSON Schema under "parameters", or {} if it takes no arguments.'
            )
    if not isinstance(schema, dict | None):
        raise ValueError(f"The schema of the tool {given.get('name')!r} must be a dict, not {schema!r:.80}.")
    return BaseTool(
        name=given.get("name"),
        description=given.get("description") or "",
        args_schema=schema or {},
        strict=given.get("strict"),
        extras=extras,
    )


def schema_in(definition: JSON) -> Any:
    """The schema in any provider's definition of a tool, or `None`."""
    match definition:
        case {"inputSchema": {"json": schema} as wrapper} if len(wrapper) == 1:  # Bedrock's.
            return schema
    return next((definition[key] for key in _SCHEMA_KEYS if definition.get(key) is not None), None)
