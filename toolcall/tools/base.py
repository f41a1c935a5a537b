"""Tools: what a model may call, and how a call becomes a result."""

import copy
import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import MethodType
from typing import Any, Literal, Self, overload

from pydantic import PydanticUserError
from pydantic_core import to_jsonable_python

from .._internal.concurrency import call, run_blocking
from .._internal.json import JSON
from ..messages import ToolMessage
from ..messages.content import MEDIA, Content, normalize
from ..tracing import operations as tracing
from .runtime import ToolOutput, ToolRuntime
from .schema import Schema
from .signature import Signature, describe_properties, docstring_of, read_docstring, underlying

_BLOCK_KEYS = {"type", "text", "url", "base64", "mime_type", "filename", "file_id", "image_url", "source", "detail"}
UNKNOWN = "Its outcome is unknown: it may have taken effect. Check before you call it again."


class ToolException(Exception):
    """Raised by a tool to report a failure. With `handle_tool_error` it becomes an error result for the model."""


class OutcomeUnknownError(Exception):
    """Raised by a tool that cannot tell whether it took effect. An agent treats it as it does a timeout."""

    def __init__(self, reason: str = "The tool gave no result") -> None:
        super().__init__(f"{str(reason).removesuffix(UNKNOWN).rstrip('. ')}. {UNKNOWN}")  # A copy has it already.


class BadReturnError(TypeError):
    """The function ran to its end, but what it returned makes no result."""


class ToolArgumentError(ValueError):
    """The arguments do not fit the tool's schema, so it did not run."""


class BaseTool:
    """Something that a model can call. Make one with `@tool`, or subclass it with a `name` and `_run` or `_arun`.

    Attributes:
        name: What the model calls it. Any text will do: a provider that refuses it gets an alias.
        description: What the model is told about it.
        args_schema: A Pydantic class, dataclass, `TypedDict` or JSON Schema; by default the function's signature.
        return_direct: End an agent's run with this tool's result.
        response_format: With `"content_and_artifact"`, the function returns a pair.
        handle_tool_error: `True`, a text or a function of the exception turns a `ToolException` into an error result.
        idempotent: Running it twice does no harm, so an agent may repeat a call whose outcome is unknown.
        timeout: The seconds that an agent waits for it.
        sequential: An agent runs it alone, after the calls before it and before those after it.
        strict: Overrides `bind_tools(strict=...)` for this tool.
        extras: Provider fields for its definition, such as Anthropic's `cache_control`.
    """

    name: str = ""
    description: str = ""
    args_schema: Any = None
    return_direct: bool = False
    response_format: Literal["content", "content_and_artifact"] = "content"
    handle_tool_error: bool | str | Callable[[ToolException], str] = False
    idempotent: bool = False
    timeout: float | None = None
    sequential: bool = False
    strict: bool | None = None
    extras: Mapping[str, Any] | None = None
    func: Callable[..., Any] | None = None

    _unbound = _takes_class = False
    _parameter_notes: dict[str, str] = {}

    def __init__(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            if not any(name in inspect.get_annotations(cls) for cls in type(self).__mro__):
                raise TypeError(f"A tool has no setting {name!r}. See help(BaseTool) for those it has.")
            setattr(self, name, value)
        if self.response_format not in ("content", "content_and_artifact"):
            raise ValueError(f'response_format is "content" or "content_and_artifact", not {self.response_format!r}.')
        if self.timeout is not None and self.timeout <= 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {self.timeout!r}.")

    def __repr__(self) -> str:
        return f"<tool {self.name!r}>"

    def __get__(self, instance: Any, owner: type | None = None) -> Self:
        if not self._unbound or self.func is None or (instance is None and not self._takes_class):
            return self
        bound = copy.copy(self)
        bound.func, bound._unbound = MethodType(self.func, owner if self._takes_class else instance), False
        return bound

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function itself, with no checks."""
        return self._function(blocking=True)(*args, **kwargs)

    @property
    def parameters(self) -> JSON:
        """The JSON Schema of the arguments."""
        return self._schema.json

    @property
    def args(self) -> JSON:
        """The schema of each parameter."""
        return dict(self.parameters.get("properties", {}))

    def invoke(self, input: Any, config: Any = None, *, runtime: ToolRuntime[Any, Any] | None = None) -> Any:
        """Run the tool. Arguments give its value, and a tool call gives a `ToolMessage`."""
        return run_blocking(self._invoke(input, runtime, blocking=True))

    async def ainvoke(self, input: Any, config: Any = None, *, runtime: ToolRuntime[Any, Any] | None = None) -> Any:
        """The async twin of `invoke`. A sync function runs on a thread."""
        return await self._invoke(input, runtime, blocking=False)

    @cached_property
    def _schema(self) -> Schema:
        try:
            schema = self._signature.schema if self._runnable else Schema(self.args_schema or {"type": "object"})
        except (ValueError, NameError, PydanticUserError) as error:
            raise ValueError(f"The schema of the tool {self.name!r} cannot be used: {error}") from error
        notes = self._parameter_notes
        if self.func is None and self._runnable:
            notes = read_docstring(docstring_of(self._function(blocking=True)))[1]
        describe_properties(schema, notes)
        return schema

    @cached_property
    def _signature(self) -> Signature:
        return Signature(self._function(blocking=True), self.args_schema, skip_self=self._unbound)

    @property
    def _runnable(self) -> bool:
        return self.func is not None or hasattr(self, "_run") or hasattr(self, "_arun")

    def _function(self, blocking: bool) -> Callable[..., Any]:
        for name in ("func", "_run", "_arun") if blocking else ("func", "_arun", "_run"):
            if (function := getattr(self, name, None)) is not None:
                return function  # type: ignore[no-any-return]
        raise TypeError(f"The tool {self.name!r} is only a definition: it has no function to run.")

    def _check(self, args: Any, nulls_mean_absent: bool = False) -> tuple[JSON, Any]:
        schema = self._schema
        try:
            return schema.read(args, nulls_mean_absent=nulls_mean_absent)
        except ValueError as error:
            raise ToolArgumentError(f"The arguments for {self.name} are not valid: {error}") from error.__cause__

    def _prepare(self, args: Any, runtime: ToolRuntime[Any, Any] | None, blocking: bool) -> Callable[[], Any]:
        """Check `args` and give the function, ready to call. Nothing has run if this raises."""
        if self._unbound:
            raise TypeError(f"The tool {self.name!r} is a method. Take it from an instance, not from its class.")
        typed = self._check(args)[1]
        if not isinstance(typed, dict) and isinstance(self.args_schema, dict):
            raise ToolArgumentError(f"The arguments for {self.name} must be an object, not {args!r:.80}.")
        if not self._runnable and isinstance(self.args_schema, type):
            return lambda: typed
        return self._signature.bind(self._function(blocking), typed, runtime)

    async def _invoke(self, input: Any, runtime: ToolRuntime[Any, Any] | None, blocking: bool) -> Any:
        call_id = None
        if self._is_call(input):
            if input.get("partial") or input.get("type") == "invalid_tool_call":
                why = input.get("error") or "It is a preview from an unfinished stream; wait for the last chunk."
                raise ValueError(f"This call to {input['name']} cannot be run. {why}")
            if input["name"] != self.name:
                raise ValueError(f"This call is for the tool {input['name']!r}, not for {self.name!r}.")
            input, call_id = input["args"], input.get("id") or ""
        elif isinstance(input, str) and self.args:
            input = {next(iter(self.args)): input}
        work = self._finish(self._prepare(input, runtime, blocking), call_id, blocking)
        return await tracing.tool_call(work, self.name, call_id, input, blocking)

    async def _finish(self, prepared: Callable[[], Any], call_id: str | None, blocking: bool) -> Any:
        artifact = None
        status: Literal["success", "error"] = "success"
        try:
            value = await call(prepared, blocking=blocking)
        except ToolException as error:
            if not (handler := self.handle_tool_error):
                raise
            value, status = handler(error) if callable(handler) else str(error) if handler is True else handler, "error"
        if isinstance(value, ToolOutput | ToolMessage):
            return value
        if status == "success" and self.response_format == "content_and_artifact":
            if not isinstance(value, tuple) or len(value) != 2:
                raise BadReturnError(f"The tool {self.name!r} must return a pair (content, artifact).")
            value, artifact = value
        if call_id is None:
            return value
        return ToolMessage(_as_content(value), tool_call_id=call_id, name=self.name, status=status, artifact=artifact)

    def _is_call(self, input: Any) -> bool:
        if not isinstance(input, Mapping) or not {"name", "args"} <= input.keys():
            return False
        return input.get("type") in ("tool_call", "invalid_tool_call") or ("id" in input and "args" not in self.args)


def _as_content(value: Any) -> Content:
    if isinstance(value, str):
        return value
    blocks = value if isinstance(value, list) else [value]
    kinds = ("text", "image_url", *MEDIA) if blocks is value else ("image", "image_url")
    if blocks and all(isinstance(b, dict) and b.get("type") in kinds and b.keys() <= _BLOCK_KEYS for b in blocks):
        with suppress(ValueError):
            return normalize(blocks)
    try:
        return json.dumps(to_jsonable_python(value, fallback=str, bytes_mode="base64"), ensure_ascii=False)
    except Exception:  # The tool has had its effect, so its result must not be lost to a cycle or a serializer.
        return str(value)


def _is_method(function: Any) -> bool:
    in_class = inspect.isfunction(function) and function.__qualname__.rpartition(".")[0][-1:] not in ("", ">")
    return in_class and next(iter(inspect.signature(function).parameters), "") == "self"


def from_function(function: Callable[..., Any], *, needs_description: bool = True, **settings: Any) -> BaseTool:
    """A tool for any callable, named and described by it unless `settings` say otherwise."""
    takes_class = isinstance(function, classmethod)
    function = getattr(function, "__func__", function) if takes_class else function
    if not callable(function) or isinstance(function, BaseTool):
        raise TypeError(f"@tool takes a function, not {function!r:.80}.")
    source = underlying(function)
    description, notes = read_docstring(docstring_of(function))
    name = getattr(source, "__name__", type(source).__name__)
    made = BaseTool(**{"name": name, "description": description, "func": function, **settings})
    made._parameter_notes, made._takes_class = notes, takes_class
    made._unbound = takes_class or _is_method(function)
    made.description = made.description or (made._schema.json.get("description", "") if made.args_schema else "")
    if needs_description and not made.description:
        raise ValueError(f"The tool {made.name!r} needs a docstring or description=, so a model knows when to use it.")
    _ = made._schema  # A bad signature fails here, where the tool is defined.
    return made


@overload
def tool(name_or_function: Callable[..., Any], /, **settings: Any) -> BaseTool: ...
@overload
def tool(name_or_function: str | None = None, /, **settings: Any) -> Callable[[Callable[..., Any]], BaseTool]: ...
def tool(name_or_function: Any = None, /, **settings: Any) -> Any:
    """Make a tool of a function or method, sync or async: `@tool`, `@tool("name")` or `@tool(timeout=5)`.

    The settings are the attributes of `BaseTool`. Google, NumPy and Sphinx docstrings describe the parameters.
    """
    settings.pop("parse_docstring", None)  # LangChain's switch for what is always done here.
    if isinstance(name_or_function, str):
        settings["name"] = name_or_function
    settings = {name: value for name, value in settings.items() if value is not None}

    def decorate(function: Callable[..., Any]) -> BaseTool:
        return from_function(function, **settings)

    return decorate if isinstance(name_or_function, str | None) else decorate(name_or_function)
