"""LangChain's classes of tool, and tools that were made with LangChain itself."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, Self

from .._internal.concurrency import is_async
from .._internal.mode import Mode
from .base import BaseTool
from .compat_hints import is_from_langchain
from .docstrings import docstring_of, read_docstring, underlying
from .schema import Schema

Function = Callable[..., Any]

_ONE_STRING = {"type": "object", "properties": {"tool_input": {"type": "string"}}, "required": ["tool_input"]}
_SHARED_SETTINGS = (
    "name",
    "description",
    "args_schema",
    "return_direct",
    "response_format",
    "handle_tool_error",
    "extras",
    "tags",
    "metadata",
)
# LangChain goes through these on its way to a tool's function. Here the function is called directly.
_SKIPPED_METHODS = ("invoke", "ainvoke", "run", "arun", "_parse_input", "_to_args_and_kwargs")


class StructuredTool(BaseTool):
    """A tool with a sync `func`, an async `coroutine` or both. Either one serves both kinds of caller."""

    coroutine: Function | None = None
    _stands_for_langchain_tool = False

    @classmethod
    def from_function(
        cls,
        func: Function | None = None,
        coroutine: Function | None = None,
        name: str | None = None,
        description: str | None = None,
        return_direct: bool = False,
        args_schema: Any = None,
        *,
        parse_docstring: bool = True,
        **settings: Any,
    ) -> Self:
        """Make a tool as `@tool` does. The docstring is always parsed."""
        function = func or coroutine
        if function is None:
            raise ValueError("Pass func, coroutine or both.")
        docstring = read_docstring(docstring_of(function))
        if args_schema is not None:
            settings["args_schema"] = args_schema

        name = name or underlying(function).__name__
        new_tool = cls(name=name, func=func, coroutine=coroutine, return_direct=return_direct, **settings)
        new_tool._parameter_descriptions = docstring.parameters
        # Building the schema now also makes a bad signature fail where the tool is defined.
        in_schema = new_tool.parameters.get("description", "")
        new_tool.description = description or docstring.description or in_schema
        if not new_tool.description:
            raise ValueError(f"The tool {name!r} needs a docstring or description=, so a model knows when to use it.")
        return new_tool

    @property
    def _runnable(self) -> bool:
        return self.coroutine is not None or super()._runnable

    def _function(self, mode: Mode) -> Function:
        if self.coroutine is not None and (self.func is None or not mode.blocking):
            return self.coroutine
        return super()._function(mode)


class Tool(StructuredTool):
    """A tool whose function takes one value: a string, or the one field of `args_schema`."""

    def __init__(self, name: str, func: Function | None, description: str = "", **settings: Any) -> None:
        settings["args_schema"] = settings.get("args_schema") or _ONE_STRING
        super().__init__(name=name, func=func, description=description, **settings)
        if len(Schema(self.args_schema).json.get("properties", ())) != 1:
            raise ValueError(f"The Tool {name!r} takes one value, so its args_schema must have one field.")

    @classmethod
    def from_function(  # type: ignore[override]
        cls, func: Function | None, name: str, description: str, **settings: Any
    ) -> Self:
        """The same as `Tool(name, func, description)`."""
        return cls(name, func, description, **settings)

    def _users_function(self, mode: Mode) -> Function:
        return super()._function(mode)

    def _function(self, mode: Mode) -> Function:
        function = self._users_function(mode)

        def call(**arguments: Any) -> Any:
            return function(arguments[next(iter(self.args))])

        async def acall(**arguments: Any) -> Any:
            return await call(**arguments)

        return acall if is_async(function) else call


def from_langchain(tool: Any) -> BaseTool:
    """Return a tool that calls the function of a LangChain tool.

    Going through its `invoke` would validate the arguments again, so that they could differ from the approved ones.
    """
    for name in _SKIPPED_METHODS:
        if _own_method(tool, name) is not None:
            raise TypeError(
                f"The LangChain tool {tool.name!r} overrides {name}, which would not be called. "
                "Invoke it from a function of your own, and make that the tool."
            )
    for name in ("callbacks", "handle_validation_error"):
        if getattr(tool, name, None):
            warnings.warn(f"toolcall does not use the {name} of the LangChain tool {tool.name!r}.", stacklevel=2)

    converted = _with_same_function(tool)
    converted._stands_for_langchain_tool = True
    if converted.parameters.get("description") == converted.description:
        # LangChain infers a schema with the function's docstring, which the model need not read twice.
        del converted.parameters["description"]
    return converted


def stands_for_langchain_tool(tool: BaseTool | None) -> bool:
    """Return whether `from_langchain` made `tool`."""
    return isinstance(tool, StructuredTool) and tool._stands_for_langchain_tool


def _with_same_function(tool: Any) -> StructuredTool:
    settings: dict[str, Any] = {name: getattr(tool, name, None) for name in _SHARED_SETTINGS}
    run = _own_method(tool, "_run")
    arun = _own_method(tool, "_arun")
    if run is not None or arun is not None:
        return StructuredTool(func=run, coroutine=arun, **settings)
    kind = Tool if is_from_langchain(type(tool), "Tool") else StructuredTool
    return kind(func=tool.func, coroutine=tool.coroutine, **settings)


def _own_method(tool: object, name: str) -> Function | None:
    """Return a method of a LangChain tool, unless it is one of LangChain's base classes that defines it."""
    for cls in inspect.getmro(type(tool)):
        if name in vars(cls):
            is_base = cls.__module__.startswith("langchain_core.")
            return None if is_base else getattr(tool, name)
    return None
