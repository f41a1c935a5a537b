"""The base class of tools, and the exceptions that running one can raise.

Every call goes through the same three stages, whether it comes from `invoke` or from an agent:

1. `_resolve_arguments` validates and converts the arguments.
2. `_bind_arguments` binds them to the function. Nothing has run yet.
3. `_run_bound` calls the function, and turns what it returns into a result.

A tool that is not a Python function, such as an MCP server's, overrides the last two. Other packages reach the stages
through `execution.py`.
"""

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from types import MethodType
from typing import Any, Literal, Self

from pydantic import PydanticUserError

from .._internal.cached import cached_property
from .._internal.concurrency import is_async, run_blocking
from .._internal.config import warn_of_unknown_keys
from .._internal.json import JSON, omit
from .._internal.mode import ASYNC, SYNC, Mode
from ..messages import ToolMessage
from ..tracing import operations as tracing
from .compat_fields import fill_field_defaults
from .compat_hints import is_from_langchain
from .docstrings import docstring_of, read_docstring
from .injection import Supplied
from .resolved import is_json
from .results import ReturnListener, as_content, as_output, call_and_notify
from .runtime import ToolRuntime
from .schema import AbsentNulls, Schema, UnknownKeys, Validated
from .schema.factories import ChooseDefault
from .signature import Signature
from .supervision import supervisor_for

UNKNOWN = "Its outcome is unknown: it may have taken effect. Check before you call it again."

# A tool's function with all its arguments, ready to call.
BoundFunction = Callable[[], Any]

# The attributes that may hold a tool's function, in the order that each kind of caller prefers.
_FUNCTIONS_FOR_SYNC = ("func", "_run", "_arun")
_FUNCTIONS_FOR_ASYNC = ("func", "_arun", "_run")


class ToolException(Exception):
    """Raised by a tool to report a failure. With `handle_tool_error` it becomes an error result for the model."""


class OutcomeUnknownError(Exception):
    """Raised by a tool that cannot tell whether it took effect. An agent treats it as it does a timeout."""

    def __init__(self, reason: str = "The tool gave no result") -> None:
        # Copying or unpickling the exception passes its whole message back in as the reason.
        reason = str(reason).removesuffix(UNKNOWN).rstrip(". ")
        super().__init__(f"{reason}. {UNKNOWN}")


class BadReturnError(TypeError):
    """The function ran to its end, but what it returned cannot be made into a result."""


class ToolArgumentError(ValueError):
    """The arguments do not fit the tool's schema, so it did not run."""


class _InferredSchema:
    """The `args_schema` of a tool that was given none: its function's signature, as a Pydantic class if possible."""

    def __get__(self, tool: "BaseTool | None", owner: type) -> Any:
        if tool is None or not tool._runnable:
            return None
        return tool._inferred_schema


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
        extra_arguments: `"refuse"` or `"ignore"` an argument that the tool does not have. By default a call with one
            is refused if it also leaves a parameter unset, which may be the one that was meant.
        tags: For your own middleware to read, as is `metadata`.
    """

    name: str = ""
    description: str = ""
    args_schema: Any = _InferredSchema()
    return_direct: bool = False
    response_format: Literal["content", "content_and_artifact"] = "content"
    handle_tool_error: bool | str | Callable[[ToolException], str] = False
    idempotent: bool = False
    timeout: float | None = None
    sequential: bool = False
    strict: bool | None = None
    extras: Mapping[str, Any] | None = None
    extra_arguments: Literal["refuse", "ignore"] | None = None
    tags: list[str] | None = None
    metadata: Mapping[str, Any] | None = None
    func: Callable[..., Any] | None = None

    # `func` is a method that still needs its instance, or its class.
    _unbound = False
    _is_classmethod = False
    _keeps_value = False
    _unknown_by_default: UnknownKeys = "refuse_if_any_unset"
    _parameter_descriptions: Mapping[str, str] = {}
    _return_listeners: tuple[ReturnListener, ...] = ()

    def __init__(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            if not _is_setting(type(self), name):
                raise TypeError(f"A tool has no setting {name!r}. See help(BaseTool) for those it has.")
            setattr(self, name, value)
        if type(self) is not BaseTool:
            fill_field_defaults(self)

        if self.response_format not in ("content", "content_and_artifact"):
            raise ValueError(f'response_format is "content" or "content_and_artifact", not {self.response_format!r}.')
        if self.timeout is not None and self.timeout <= 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {self.timeout!r}.")
        if self.extra_arguments not in (None, "refuse", "ignore"):
            raise ValueError(f'extra_arguments is "refuse" or "ignore", not {self.extra_arguments!r}.')

    def __repr__(self) -> str:
        return f"<tool {self.name!r}>"

    def __get__(self, instance: Any, owner: type | None = None) -> Self:
        """Bind a tool that was made from a method, as Python binds the method itself."""
        if not self._unbound or self.func is None:
            return self
        receiver = owner if self._is_classmethod else instance
        if receiver is None:
            return self

        bound = copy.copy(self)
        bound.func = MethodType(self.func, receiver)
        bound._unbound = False
        return bound

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function itself. Nothing is checked, unless an agent's wrapper calls a tool that is in its care."""
        function = self._function(SYNC)
        if supervisor := supervisor_for(self, kwargs, None):
            named = self._signature.by_name(function, args, kwargs)
            if is_async(function):
                return supervisor.run(self, named, None, None, ASYNC)
            return run_blocking(supervisor.run(self, named, None, None, SYNC))
        return function(*args, **kwargs)

    @property
    def parameters(self) -> JSON:
        """The JSON Schema of the arguments."""
        return self._schema.json

    @property
    def args(self) -> JSON:
        """The schema of each parameter."""
        return dict(self.parameters.get("properties", {}))

    def invoke(self, input: Any, config: Any = None, *, runtime: ToolRuntime[Any, Any] | None = None) -> Any:
        """Run the tool. Given arguments it returns the function's value, and given a tool call, a `ToolMessage`."""
        return run_blocking(self._invoke(input, config, runtime, SYNC))

    async def ainvoke(self, input: Any, config: Any = None, *, runtime: ToolRuntime[Any, Any] | None = None) -> Any:
        """The async twin of `invoke`. A sync function runs on a thread."""
        return await self._invoke(input, config, runtime, ASYNC)

    # The definition.

    @cached_property
    def _schema(self) -> Schema:
        try:
            schema = self._undescribed_schema()
        except (ValueError, NameError, PydanticUserError) as error:
            raise ValueError(f"The schema of the tool {self.name!r} cannot be used: {error}") from error

        descriptions = self._parameter_descriptions
        if self.func is None and self._runnable:
            docstring = read_docstring(docstring_of(self._function(SYNC)))
            descriptions = docstring.parameters
        schema.describe_properties(descriptions)
        return schema

    def _undescribed_schema(self) -> Schema:
        if self._runnable:
            return self._signature.schema
        return Schema(self._given_schema or {"type": "object"})

    @property
    def _given_schema(self) -> Any:
        """`args_schema`, or `None` if that is only inferred."""
        if "args_schema" in vars(self):
            return self.args_schema
        declaring = next(cls for cls in type(self).__mro__ if "args_schema" in vars(cls))
        return None if declaring is BaseTool else self.args_schema

    @cached_property
    def _inferred_schema(self) -> Any:
        return self._signature.as_model(self.name, self._parameter_descriptions) or self.parameters

    @cached_property
    def _signature(self) -> Signature:
        return Signature(self._function(SYNC), self._given_schema, skip_self=self._unbound)

    @property
    def _runnable(self) -> bool:
        return self.func is not None or hasattr(self, "_run") or hasattr(self, "_arun")

    def _function(self, mode: Mode) -> Callable[..., Any]:
        for name in mode.choose(_FUNCTIONS_FOR_SYNC, _FUNCTIONS_FOR_ASYNC):
            function: Callable[..., Any] | None = getattr(self, name, None)
            if function is not None:
                return function
        raise TypeError(f"The tool {self.name!r} is only a definition: it has no function to run.")

    def _users_function(self, mode: Mode) -> Callable[..., Any]:
        """Return the function as its author wrote it. A subclass may wrap it in `_function`."""
        return self._function(mode)

    # The stages of a call.

    def _validate_arguments(
        self,
        args: Any,
        *,
        nulls: AbsentNulls = AbsentNulls.SHOWN_AS_DEFAULT,
        refuse_unknown: bool = False,
        from_program: bool = False,
        choose_default: ChooseDefault | None = None,
    ) -> Validated:
        """Validate a call's arguments. Those `from_program` were written in code, which means what it says."""
        unknown = self.extra_arguments or self._unknown_by_default
        if refuse_unknown:
            unknown = "refuse"
        elif from_program and self.extra_arguments is None:
            unknown = "keep"

        schema = self._schema
        if choose_default is not None:
            schema = schema.with_defaults_from(choose_default)
        if self._runnable and self._signature.hidden and isinstance(args, dict) and not refuse_unknown:
            args = omit(args, *self._signature.hidden)
        try:
            return schema.read(args, nulls=nulls, unknown=unknown, allow_seconds=from_program)
        except ValueError as error:
            raise ToolArgumentError(f"The arguments for {self.name} are not valid: {error}") from error.__cause__

    def _resolve_arguments(
        self, args: Any, *, from_program: bool = False, choose_default: ChooseDefault | None = None
    ) -> Validated:
        """Return the arguments of a call that is about to run, validated and converted."""
        if self._unbound:
            raise TypeError(f"The tool {self.name!r} is a method. Take it from an instance, not from its class.")
        arguments = self._validate_arguments(args, from_program=from_program, choose_default=choose_default)
        if not isinstance(arguments.typed, dict) and isinstance(self._given_schema, dict):
            raise ToolArgumentError(f"The arguments for {self.name} must be an object, not {args!r:.80}.")
        return arguments

    def _bind_arguments(
        self, arguments: Validated, runtime: ToolRuntime[Any, Any] | None, mode: Mode, supplied: Supplied
    ) -> BoundFunction:
        """Return the function, ready to call with `arguments`."""
        if not self._runnable and isinstance(self.args_schema, type):
            # A class that is used as a tool returns its own instance.
            return lambda: arguments.typed
        return self._signature.bind(self._function(mode), arguments.typed, runtime, supplied)

    def _defaults_outside_validation(self) -> JSON:
        """Return the defaults that a JSON Schema or a `TypedDict` leaves to the function, or to a remote server."""
        own = self._signature.defaults if self._runnable else {}
        defaults = {}
        for name, field in self.args.items():
            if name in own:
                defaults[name] = own[name]
            elif isinstance(field, dict) and "default" in field:
                defaults[name] = field["default"]
        return defaults

    def _prepare_function(
        self, arguments: Validated, runtime: ToolRuntime[Any, Any] | None, mode: Mode, supplied: Supplied
    ) -> BoundFunction:
        """Bind `arguments`, and add the listeners. Nothing has run if this raises."""
        function = self._bind_arguments(arguments, runtime, mode, supplied)
        for listener in self._return_listeners:
            function = partial(call_and_notify, function, listener)
        return function

    async def _run_bound(self, function: BoundFunction, call_id: str | None, mode: Mode) -> Any:
        """Call `function`. Return a `ToolMessage` that answers `call_id`, or the bare value if there is no id."""
        status: Literal["success", "error"] = "success"
        try:
            value = await mode.call(function)
        except Exception as error:
            if not self.handle_tool_error or not _is_tool_exception(error):
                raise
            value = self._handled_error_content(error)
            status = "error"

        try:
            return self._as_result(value, status, call_id)
        except BadReturnError:
            raise
        except Exception as error:  # Any other class would pass for a failure of the function, and be retried.
            raise BadReturnError(f"The tool {self.name!r} ran, but its value cannot be written: {error!r}") from error

    def _as_result(self, value: Any, status: Literal["success", "error"], call_id: str | None) -> Any:
        output = as_output(value, for_call=call_id is not None)
        if output is not None:
            return output

        artifact = None
        if status == "success" and self.response_format == "content_and_artifact":
            if not isinstance(value, tuple) or len(value) != 2:
                raise BadReturnError(f"The tool {self.name!r} must return a pair (content, artifact).")
            value, artifact = value

        if call_id is None:
            return value
        if self._keeps_value and is_json(value):
            artifact = {"value": value}
        elif self._keeps_value:
            value = f"<{type(value).__name__}>"  # Its caller has the object, which need not be writable.
            artifact = None
        return ToolMessage(as_content(value), tool_call_id=call_id, name=self.name, status=status, artifact=artifact)

    def _handled_error_content(self, error: Any) -> Any:
        handler = self.handle_tool_error
        if callable(handler):
            return handler(error)
        if handler is True:
            return str(error) or "The tool failed."
        return handler

    # Direct calls, through `invoke` and `ainvoke`.

    async def _invoke(self, input: Any, config: Any, runtime: ToolRuntime[Any, Any] | None, mode: Mode) -> Any:
        warn_of_unknown_keys(config)
        args = input
        call_id = None
        if self._is_tool_call(input):
            self._require_runnable_call(input)
            args = input["args"]
            call_id = input.get("id") or ""
        elif isinstance(input, str) and self.args:
            first_parameter = next(iter(self.args))
            args = {first_parameter: input}

        if supervisor := supervisor_for(self, args, call_id):
            return await supervisor.run(self, args, call_id, runtime, mode)
        arguments = self._resolve_arguments(args, from_program=call_id is None)
        supplied = Supplied(args if isinstance(args, Mapping) else {}, call_id, config)
        function = self._prepare_function(arguments, runtime, mode, supplied)
        work = self._run_bound(function, call_id, mode)
        return await tracing.tool_call(work, self.name, call_id, args, mode)

    def _is_tool_call(self, input: Any) -> bool:
        """Return whether `input` is a tool call, and not arguments that happen to be called `name` and `args`."""
        if not isinstance(input, Mapping):
            return False
        if "name" not in input or "args" not in input:
            return False
        if input.get("type") in ("tool_call", "invalid_tool_call"):
            return True
        return "id" in input and "args" not in self.args

    def _require_runnable_call(self, call: Mapping[str, Any]) -> None:
        if call.get("partial") or call.get("type") == "invalid_tool_call":
            reason = call.get("error") or "It is a preview from an unfinished stream; wait for the last chunk."
            raise ValueError(f"This call to {call['name']} cannot be run. {reason}")
        if call["name"] != self.name:
            raise ValueError(f"This call is for the tool {call['name']!r}, not for {self.name!r}.")


def _is_tool_exception(error: Exception) -> bool:
    return isinstance(error, ToolException) or is_from_langchain(type(error), "ToolException")


def _is_setting(tool_class: type, name: str) -> bool:
    return any(name in inspect.get_annotations(base) for base in tool_class.__mro__)
