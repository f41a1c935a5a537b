"""Converting each way of writing a tool (a function, a class or a dict) to a `BaseTool`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any, Protocol

from pydantic import BaseModel
from typing_extensions import is_typeddict

from .._internal.json import JSON, omit
from .base import BaseTool
from .compat_hints import is_from_langchain
from .compat_tools import from_langchain
from .decorator import from_function
from .docstrings import read_docstring


class LangChainTool(Protocol):
    """A tool that was made with LangChain, as a type checker knows it."""

    @property
    def tool_call_schema(self) -> Any:
        """The schema of its arguments."""


ToolLike = BaseTool | LangChainTool | Callable[..., Any] | type | Mapping[str, Any]

# The providers' names for the schema of the parameters.
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
# The keys under which Gemini and Bedrock keep the definitions of functions.
_WRAPPER_KEYS = ("functionDeclarations", "function_declarations", "toolSpec")
# The fields of an MCP listing that describe the tool, and are not meant for a provider.
_LISTING_KEYS = ("title", "annotations", "outputSchema", "icons", "execution", "_meta")
# The providers' fields that hold an object or a list, and are not the schema of the parameters.
_STRUCTURED_EXTRAS = (
    "cache_control",
    "input_examples",
    "allowed_callers",
    "output_schema",
    "response",
    "responseJsonSchema",
    "response_json_schema",
)


def as_tools(tools: Iterable[ToolLike]) -> list[BaseTool | JSON]:
    """Return a `BaseTool` for each tool that the client runs, and a dict for each of a provider's declarations."""
    if isinstance(tools, Mapping | str) or not isinstance(tools, Iterable):
        raise TypeError(f"Pass tools as a list: [{tools!r:.80}].")
    converted = [_as_tool(item) for given in tools for item in _unwrap(given)]

    names: set[str] = set()
    for item in converted:
        if isinstance(item, BaseTool):
            _check_name(item, names)
            names.add(item.name)
            # Building the schema makes a bad one fail now, and not at the first request.
            _ = item.parameters
    return converted


def schema_in(definition: JSON) -> Any:
    """Return the schema in any provider's definition of a tool, or `None`."""
    match definition:
        # Bedrock wraps the schema.
        case {"inputSchema": {"json": schema} as wrapper} if len(wrapper) == 1:
            return schema
    for key in _SCHEMA_KEYS:
        if definition.get(key) is not None:
            return definition[key]
    return None


def _check_name(tool: BaseTool, taken: set[str]) -> None:
    if not tool.name or not isinstance(tool.name, str):
        raise ValueError(f"A tool needs a name; one with the description {tool.description!r:.80} has none.")
    if tool.name in taken:
        raise ValueError(f'Two tools are named {tool.name!r}. Rename one, as in @tool("other_name").')


def _unwrap(item: ToolLike) -> list[ToolLike]:
    """Return the tools in a provider's own wrapper, or else `item` alone."""
    if not isinstance(item, Mapping) or item.get("type") is not None:
        return [item]
    # An SDK's `model_dump()` has a null for each field that is not set.
    fields = _without_nulls(item)
    key = next((key for key in _WRAPPER_KEYS if key in fields), None)
    if key is None:
        return [item]

    wrapped = fields.pop(key)
    definitions = wrapped if isinstance(wrapped, list | tuple) else [wrapped]
    tools: list[ToolLike] = []
    for definition in definitions:
        if not isinstance(definition, Mapping):
            raise ValueError(f"{key!r} must hold the definitions of functions as dicts, not {definition!r:.80}.")
        tools.append(_from_definition(_without_nulls(definition)))
    # Gemini's wrapper may also hold tools that the provider runs.
    return tools + [{kind: settings} for kind, settings in fields.items()]


def _without_nulls(fields: Mapping[str, Any]) -> JSON:
    return {key: value for key, value in fields.items() if value is not None}


def _as_tool(item: ToolLike) -> BaseTool | JSON:
    if isinstance(item, BaseTool):
        return item
    if isinstance(item, Mapping):
        return _from_dict(dict(item))
    if is_from_langchain(type(item), "BaseTool"):
        return from_langchain(item)
    if inspect.isclass(item):
        return _from_class(item)
    if callable(item):
        return from_function(item, needs_description=False)
    raise TypeError(f"{item!r:.80} is not a tool. Use a function, a @tool, a Pydantic class or a dict.")


def _from_class(cls: type) -> BaseTool:
    name = cls.__name__
    if is_from_langchain(cls, "BaseTool"):
        raise TypeError(f"{name} is a class of tool. Pass an instance.")
    if not (issubclass(cls, BaseModel) or is_dataclass(cls) or is_typeddict(cls)):
        raise TypeError(f"{name} is not a Pydantic model, dataclass or TypedDict. Pass an instance?")

    text = vars(cls).get("__doc__") or ""
    # A dataclass without a docstring gets its signature as one.
    if text.startswith(f"{name}("):
        text = ""
    docstring = read_docstring(text)

    tool = BaseTool(name=name, description=docstring.description, args_schema=cls)
    tool._parameter_descriptions = docstring.parameters
    return tool


def _from_dict(given: JSON) -> BaseTool | JSON:
    # Chat Completions nests the definition under "function". Mistral and Ollama do too, but need no "type".
    if given.get("type") in ("function", None) and isinstance(given.get("function"), Mapping):
        return _from_definition({**omit(given, "function"), **given["function"]})
    if _is_json_schema(given):
        return _from_json_schema(given)
    if _is_definition(given):
        return _from_definition(given)
    return given


def _has_schema_key(given: JSON) -> bool:
    return any(key in given for key in _SCHEMA_KEYS)


def _is_json_schema(given: JSON) -> bool:
    kind = given.get("type")
    if kind is not None:
        return kind in ("object", "OBJECT")
    if _has_schema_key(given):
        return False
    has_only_title = "title" in given and "name" not in given
    return "properties" in given or has_only_title


def _is_definition(given: JSON) -> bool:
    """Return whether `given` defines a function that the client runs, and not a tool of the provider's own."""
    match given.get("type"):
        case "function":
            return True
        case "custom":
            return _has_schema_key(given)
        case None:
            return "name" in given
    return False


def _from_json_schema(schema: JSON) -> BaseTool:
    if "title" not in schema:
        raise ValueError('A JSON Schema needs a "title" to be a tool: it becomes the name.')
    return BaseTool(name=schema["title"], description=schema.get("description", ""), args_schema=schema)


def _from_definition(definition: JSON) -> BaseTool:
    name = definition.get("name")
    schema = schema_in(definition)
    extras = omit(definition, "type", "name", "description", "strict", *_SCHEMA_KEYS, *_LISTING_KEYS)

    if schema is None:
        _refuse_misplaced_schema(name, extras)
    elif not isinstance(schema, dict):
        raise ValueError(f"The schema of the tool {name!r} must be a dict, not {schema!r:.80}.")

    return BaseTool(
        name=name,
        description=definition.get("description") or "",
        args_schema=schema or {},
        strict=definition.get("strict"),
        extras=extras,
    )


def _refuse_misplaced_schema(name: str | None, extras: JSON) -> None:
    """Refuse what may be a schema under the wrong key, which would leave the tool's arguments unchecked."""
    for key, value in omit(extras, *_STRUCTURED_EXTRAS).items():
        if value and not isinstance(value, str | int | float):
            raise ValueError(
                f"The tool {name!r} has {key!r}, which is not read as its schema. "
                'Put a JSON Schema under "parameters", or {} if it takes no arguments.'
            )
