"""LangChain's function for writing a tool's definition."""

import copy

from .._internal.json import JSON
from .base import BaseTool
from .forms import ToolLike, as_tools


def convert_to_openai_tool(tool: ToolLike, *, strict: bool | None = None) -> JSON:
    """Return a tool as Chat Completions defines one. A provider's own tool is returned as it is.

    With `strict`, every property of every object is required, and no other is allowed.
    """
    (converted,) = as_tools([tool])
    if not isinstance(converted, BaseTool):
        return converted

    parameters = copy.deepcopy(converted.parameters)
    function: JSON = {"name": converted.name, "description": converted.description, "parameters": parameters}
    if strict is None:
        strict = converted.strict
    if strict is not None:
        function["strict"] = strict
    if strict:
        _close_objects(parameters)
    return {"type": "function", "function": function}


def _close_objects(schema: object) -> None:
    if not isinstance(schema, dict):
        return
    if "properties" in schema:
        schema["required"] = list(schema["properties"])
        schema["additionalProperties"] = False

    inner = [schema.get("items")]
    for keyword in ("properties", "$defs"):
        inner += schema.get(keyword, {}).values()
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        inner += schema.get(keyword, ())
    for each in inner:
        _close_objects(each)
