"""Answers that follow a schema."""

from collections.abc import AsyncGenerator, Generator, Iterable
from contextlib import aclosing, closing
from typing import Any, Generic, Literal, Protocol, Self

from typing_extensions import TypedDict, TypeVar

from .._internal.config import ConfigLike
from .._internal.generators import next_inner
from .._internal.json import JSON, omit
from .._internal.mode import Mode
from .._internal.runnable import Config
from .._internal.typed_runnable import RunnableOf
from ..errors import StructuredOutputValidationError
from ..messages import AIMessage, AIMessageChunk
from ..messages.convert import MessagesLike
from ..tools.execution import tool_for_schema
from ..tools.forms import ToolLike, schema_in
from ..tools.schema import DEFS, AbsentNulls, Schema, map_children, target, types_of
from ..wire.dialect import translate
from ..wire.profile import Profile
from .answer_previews import AnswerPreviews, PartialAnswer
from .answer_text import parse_answer

_FINISH_REASON_HINTS = {
    "length": " It was cut off: raise max_tokens.",
    "content_filter": " The provider filtered it.",
}
# Where a boxed schema keeps its own root. `Schema` gives no other definition a name with a dot.
_ROOT_DEFINITION = "the.answer"


class _ChatModel(Protocol):
    """The part of `BaseChatModel` that is used here. That class imports this module, so it cannot be named."""

    profile: Profile

    def bind(self, **options: Any) -> Self: ...

    def bind_tools(self, tools: Iterable[ToolLike], *, tool_choice: Any = None) -> Self: ...

    def stream(self, input: MessagesLike, config: ConfigLike = None) -> Generator[AIMessageChunk, None, None]: ...

    def astream(self, input: MessagesLike, config: ConfigLike = None) -> AsyncGenerator[AIMessageChunk, None]: ...

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any: ...


ModelT = TypeVar("ModelT", bound=_ChatModel)
AnswerT = TypeVar("AnswerT", default=Any)
AnswerMethod = Literal["auto", "json_schema", "function_calling"]


class AnswerWithRaw(TypedDict, Generic[AnswerT]):
    """The result with `include_raw`: the reply, and either its answer or why it has none."""

    raw: AIMessage
    parsed: AnswerT | None
    parsing_error: StructuredOutputValidationError | None


class AnswerFormat:
    """A schema for an answer, which a model can send as its text or as a call of `tool`.

    Providers accept only an object at the root of a schema, so any other schema is boxed as `{"value": ...}`.
    """

    def __init__(self, source: Any, strict: bool | None = None) -> None:
        source = _unwrap_definition(source)
        given = Schema(source)
        name = source.__name__ if isinstance(source, type) else given.title
        name = name or "Answer"
        description = given.json.get("description") or "Give the final answer by calling this."

        self._is_boxed = not _is_object(given.json, root=given.json)
        self.schema = _boxed(source, given) if self._is_boxed else given
        self.schema.title = name
        self.schema.strict = strict

        self.tool = tool_for_schema(self.schema, name=name, description=description, strict=strict)

    def is_native_on(self, model: _ChatModel, with_tools: bool) -> bool:
        """Return whether the provider of `model` can enforce this schema itself."""
        profile = model.profile
        if not profile.structured_output:
            return False
        if with_tools and not profile.structured_output_with_tools:
            return False
        if not profile.wire.get("output_must_be_strict"):
            return True
        strict_rules = None if self.schema.strict is False else profile.strict
        return translate(self.schema, profile, strict_rules).strict

    def from_arguments(self, args: JSON) -> Any:
        """Return the answer in the arguments of a call of `tool`. Raises `ValueError`."""
        _, value = self.schema.read(args, nulls=AbsentNulls.ALL)
        if self._is_boxed:
            return value["value"]
        return value

    def from_text(self, reply: AIMessage) -> Any:
        """Return the answer in a reply's text. Raises `StructuredOutputValidationError`."""
        if reply.response_metadata.get("discarded"):
            raise self.refusal("the provider said to discard it", reply)
        try:
            return self.from_arguments(parse_answer(reply))
        except ValueError as error:
            raise self.refusal(str(error), reply) from error

    def refusal(self, reason: str, reply: AIMessage) -> StructuredOutputValidationError:
        """Return the error for a `reply` that holds no valid answer."""
        hint = _FINISH_REASON_HINTS.get(reply.finish_reason or "", "")
        message = f"The answer is not a valid {self.tool.name}: {reason}.{hint}"
        return StructuredOutputValidationError(message, reply, tool_name=self.tool.name)


class StructuredModel(RunnableOf[MessagesLike, AnswerT], Generic[ModelT, AnswerT]):
    """A model whose `invoke`, `batch`, `stream` and their twins return validated answers. See `with_structured_output`.

    Attributes:
        model: The underlying model, bound so that it answers in the schema.
    """

    def __init__(self, model: ModelT, schema: Any, method: str, include_raw: bool, strict: bool | None) -> None:
        if method not in ("auto", "json_schema", "function_calling"):
            raise ValueError(f'method is "auto", "json_schema" or "function_calling", not {method!r}.')
        self._format = AnswerFormat(schema, strict)
        self._include_raw = include_raw

        if method == "auto":
            self._is_native = self._format.is_native_on(model, with_tools=False)
        else:
            self._is_native = method == "json_schema"

        if self._is_native:
            self.model = model.bind(tools=None, tool_choice=None, response_format=self._format.schema)
        else:
            tool = self._format.tool
            self.model = model.bind_tools([tool], tool_choice={"name": tool.name})

    def stream(
        self, input: MessagesLike, config: ConfigLike = None, **options: Any
    ) -> Generator[PartialAnswer | AnswerT, None, None]:
        """Yield a `PartialAnswer` each time that the answer grows, and last what `invoke` would return."""
        # The model's stream is made at once, since it belongs to the recording that is active now.
        return self._read_stream(self.model.stream(input, config, **options))

    def astream(
        self, input: MessagesLike, config: ConfigLike = None, **options: Any
    ) -> AsyncGenerator[PartialAnswer | AnswerT, None]:
        """The async twin of `stream`."""
        return self._aread_stream(self.model.astream(input, config, **options))

    def answer_in(self, reply: AIMessage) -> Any:
        """Return what `invoke` would for a reply of `model`."""
        if not self._include_raw:
            return self._parse(reply)
        try:
            parsed = self._parse(reply)
        except StructuredOutputValidationError as error:
            return {"raw": reply, "parsed": None, "parsing_error": error}
        return {"raw": reply, "parsed": parsed, "parsing_error": None}

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        reply = await self.model._invoke(input, config, options, mode)
        return self.answer_in(reply)

    def _read_stream(self, chunks: Generator[AIMessageChunk, None, None]) -> Generator[Any, None, None]:
        previews = AnswerPreviews()
        with closing(chunks):
            for chunk in chunks:
                if preview := previews.read(chunk):
                    yield preview
        yield self.answer_in(previews.reply())

    async def _aread_stream(self, chunks: AsyncGenerator[AIMessageChunk, None]) -> AsyncGenerator[Any, None]:
        previews = AnswerPreviews()
        async with aclosing(chunks):
            while (chunk := await next_inner(chunks)) is not None:
                if preview := previews.read(chunk):
                    yield preview
        yield self.answer_in(previews.reply())

    def _parse(self, reply: AIMessage) -> Any:
        if reply.invalid_tool_calls:
            reason = reply.invalid_tool_calls[0]["error"]
            raise self._format.refusal(reason.rstrip("."), reply)
        calls = reply.tool_calls
        if self._is_native or not calls:
            return self._format.from_text(reply)
        if len(calls) > 1:
            raise self._format.refusal(f"the model gave {len(calls)} answers", reply)
        return self._format.from_arguments(calls[0]["args"])


def _unwrap_definition(source: Any) -> Any:
    """Return the JSON Schema inside a tool definition or an OpenAI `response_format`, and otherwise `source`."""
    match source:
        case {"type": "function", "function": dict(inner)}:
            return _unwrap_definition(inner)
        case {"type": "json_schema", "json_schema": dict(inner)}:
            return _unwrap_definition(inner)
        case {"name": name}:
            inner_schema = source.get("schema", schema_in(source))
            if isinstance(inner_schema, dict):
                schema = dict(inner_schema)
                if source.get("description"):
                    schema["description"] = source["description"]
                schema["title"] = name
                return schema
        case {"type": "object"} if source.keys() <= {"type", "title", "description", "$schema"}:
            # For a tool this would mean no arguments. For an answer it means any object.
            return {**source, "additionalProperties": True}
    return source


def _is_object(node: object, root: JSON) -> bool:
    """Return whether the schema `node` describes one kind of object and nothing else."""
    if not isinstance(node, dict):
        return False
    if "anyOf" in node or "oneOf" in node:
        return False
    if "type" in node or "properties" in node:
        return types_of(node) in (["object"], [])
    if "$ref" in node:
        return _is_object(target(root, node["$ref"]), root)
    return any(_is_object(part, root) for part in node.get("allOf", ()))


def _boxed(source: Any, schema: Schema) -> Schema:
    """Return the schema of an object whose one property, `value`, follows `schema`."""
    if not isinstance(source, dict):
        return Schema(TypedDict("Answer", {"value": source}))  # type: ignore[operator]

    redirected = _redirect_root_references(schema.json)
    value_schema = omit(redirected, "$defs")
    definitions = dict(redirected.get("$defs", {}))
    definitions[_ROOT_DEFINITION] = value_schema  # `Schema` drops it again if nothing refers to it.
    box = {
        "type": "object",
        "properties": {"value": value_schema},
        "required": ["value"],
        "$defs": definitions,
    }
    return Schema(box)


def _redirect_root_references(node: Any) -> Any:
    """Return a copy of `node` whose references to `#` still mean the answer once the box is the root."""
    if not isinstance(node, dict):
        return node
    redirected = map_children(node, _redirect_root_references)
    if node.get("$ref") == "#":
        return {**redirected, "$ref": DEFS + _ROOT_DEFINITION}
    return redirected
