"""Answers that follow a schema."""

from typing import Any

from .._internal.json import JSON, omit
from .._internal.runnable import Config, Runnable
from ..errors import StructuredOutputValidationError
from ..messages import AIMessage
from ..messages.arguments import parse_value
from ..tools.execution import tool_for_schema
from ..tools.forms import schema_in
from ..tools.schema import DEFS, Schema, map_children, target, types_of
from ..wire.dialect import translate
from .base import BaseChatModel


class AnswerFormat:
    """A schema for an answer, which a model can give as its text or as a call of `tool`."""

    def __init__(self, source: Any, strict: bool | None = None) -> None:
        source = _unwrapped(source)
        schema = Schema(source)
        name = getattr(source, "__name__", None) if isinstance(source, type) else schema.title
        self._boxed = not _is_object(schema.json, schema.json)  # Providers take only an object at the root.
        self.schema = Schema(_box(source, schema)) if self._boxed else schema
        self.schema.title, self.schema.strict = name or "Answer", strict
        description = schema.json.get("description") or "Give the final answer by calling this."
        self.tool = tool_for_schema(self.schema, name=self.schema.title, description=description, strict=strict)

    def is_native_on(self, model: BaseChatModel, with_tools: bool) -> bool:
        """Whether `model`'s provider can hold it to this schema."""
        profile = model.profile
        if not profile.structured_output or (with_tools and not profile.structured_output_with_tools):
            return False
        rules = None if self.schema.strict is False else profile.strict
        return not profile.wire.get("output_must_be_strict") or translate(self.schema, profile, rules).strict

    def from_arguments(self, args: JSON) -> Any:
        """The answer in a call of `tool`. Raises `ValueError`."""
        value = self.schema.read(args, nulls_mean_absent=True)[1]
        return value["value"] if self._boxed else value

    def from_text(self, reply: AIMessage) -> Any:
        """The answer in a reply's text. Raises `StructuredOutputValidationError`."""
        text = reply.text.strip()
        if text.startswith("```") and text.endswith("```"):
            text = text[3:-3].removeprefix("json")
        try:
            return self.from_arguments(parse_value(text))
        except ValueError as error:
            raise self.refusal(str(error), reply) from error

    def refusal(self, reason: str, reply: AIMessage) -> StructuredOutputValidationError:
        """The error for a `reply` that holds no valid answer."""
        hints = {"length": " It was cut off: raise max_tokens.", "content_filter": " The provider filtered it."}
        hint = hints.get(reply.finish_reason or "", "")
        return StructuredOutputValidationError(f"The answer is not a valid {self.tool.name}: {reason}.{hint}", reply)


def _unwrapped(source: Any) -> Any:
    """The JSON Schema inside a tool definition or an OpenAI `response_format`; otherwise `source`."""
    match source:
        case {"type": "function", "function": dict(inner)} | {"type": "json_schema", "json_schema": dict(inner)}:
            return _unwrapped(inner)
        case {"name": name} if isinstance(found := source.get("schema", schema_in(source)), dict):
            described = {"description": source["description"]} if source.get("description") else {}
            return {**found, **described, "title": name}
        case {"type": "object"} if source.keys() <= {"type", "title", "description", "$schema"}:
            return {**source, "additionalProperties": True}  # Any object, not the empty one of a tool.
    return source


def _is_object(node: Any, root: JSON) -> bool:
    if not isinstance(node, dict) or node.keys() & {"anyOf", "oneOf"}:
        return False
    if "type" in node or "properties" in node:
        return types_of(node) in (["object"], [])
    parts = [target(root, node["$ref"])] if "$ref" in node else node.get("allOf", ())
    return any(_is_object(part, root) for part in parts)


def _box(source: Any, schema: Schema) -> Any:
    if not isinstance(source, dict):
        from typing_extensions import TypedDict

        return TypedDict("Answer", {"value": source})  # type: ignore[operator]

    def moved(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return map_children(node, moved) | ({"$ref": f"{DEFS}the.answer"} if node.get("$ref") == "#" else {})

    whole = moved(schema.json)
    inner = omit(whole, "$defs")
    definitions = {**whole.get("$defs", {}), "the.answer": inner}  # No tidied name has a dot; unused ones are dropped.
    return {"type": "object", "properties": {"value": inner}, "required": ["value"], "$defs": definitions}


class StructuredModel(Runnable):
    """What `with_structured_output` returns: `invoke`, `batch` and their twins give validated answers."""

    def __init__(self, model: BaseChatModel, schema: Any, method: str, include_raw: bool, strict: bool | None) -> None:
        if method not in ("auto", "json_schema", "function_calling"):
            raise ValueError(f'method is "auto", "json_schema" or "function_calling", not {method!r}.')
        self._format, self._include_raw = AnswerFormat(schema, strict), include_raw
        self._native = method == "json_schema" or (method == "auto" and self._format.is_native_on(model, False))
        if self._native:
            self.model = model.bind(tools=None, tool_choice=None, response_format=self._format.schema)
        else:
            self.model = model.bind_tools([self._format.tool], tool_choice={"name": self._format.tool.name})

    async def _invoke(self, input: Any, config: Config, options: JSON, blocking: bool) -> Any:
        return self.answer_in(await self.model._invoke(input, config, options, blocking))

    def answer_in(self, reply: AIMessage) -> Any:
        """Return what `invoke` would for a reply of `model`."""
        try:
            parsed = self._read(reply)
        except StructuredOutputValidationError as error:
            if not self._include_raw:
                raise
            return {"raw": reply, "parsed": None, "parsing_error": error}
        return {"raw": reply, "parsed": parsed, "parsing_error": None} if self._include_raw else parsed

    def _read(self, reply: AIMessage) -> Any:
        if reply.invalid_tool_calls:
            raise self._format.refusal(reply.invalid_tool_calls[0]["error"].rstrip("."), reply)
        if self._native or not reply.tool_calls:
            return self._format.from_text(reply)
        if len(reply.tool_calls) > 1:
            raise self._format.refusal(f"the model gave {len(reply.tool_calls)} answers", reply)
        return self._format.from_arguments(reply.tool_calls[0]["args"])
