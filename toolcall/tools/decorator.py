"""The `@tool` decorator, which makes a tool from a function."""

import inspect
from collections.abc import Callable
from typing import Any, Unpack, overload

from .base import BaseTool
from .docstrings import docstring_of, read_docstring, underlying
from .typed import ClassMethod, DecoratorSettings, FunctionTool, Method, P, ReturnT, ToolDecorator


@overload
def tool(
    name_or_function: Method[P, ReturnT], /, **settings: Unpack[DecoratorSettings]
) -> FunctionTool[Callable[P, ReturnT]]: ...
@overload
def tool(
    name_or_function: ClassMethod[P, ReturnT], /, **settings: Unpack[DecoratorSettings]
) -> FunctionTool[Callable[P, ReturnT]]: ...
@overload
def tool(
    name_or_function: Callable[P, ReturnT], /, **settings: Unpack[DecoratorSettings]
) -> FunctionTool[Callable[P, ReturnT]]: ...
@overload
def tool(name_or_function: str | None = None, /, **settings: Unpack[DecoratorSettings]) -> ToolDecorator: ...
def tool(name_or_function: Any = None, /, **settings: Any) -> Any:
    """Make a tool of a function or method, sync or async: `@tool`, `@tool("name")` or `@tool(timeout=5)`.

    The settings are the attributes of `BaseTool`. Google, NumPy and Sphinx docstrings describe the parameters.
    """
    # This is LangChain's switch for what is always done here.
    settings.pop("parse_docstring", None)
    if isinstance(name_or_function, str):
        settings["name"] = name_or_function
    settings = {name: value for name, value in settings.items() if value is not None}

    def decorate(function: Callable[..., Any]) -> BaseTool:
        return from_function(function, **settings)

    if isinstance(name_or_function, str | None):
        return decorate
    return decorate(name_or_function)


def from_function(function: Callable[..., Any], *, needs_description: bool = True, **settings: Any) -> BaseTool:
    """Make a tool of any callable, which also supplies the name and description unless `settings` do."""
    is_classmethod = isinstance(function, classmethod)
    if isinstance(function, classmethod):
        function = function.__func__
    if not callable(function) or isinstance(function, BaseTool):
        raise TypeError(f"@tool takes a function, not {function!r:.80}.")

    source = underlying(function)
    docstring = read_docstring(docstring_of(function))
    defaults = {
        "name": getattr(source, "__name__", type(source).__name__),
        "description": docstring.description,
        "func": function,
    }
    new_tool = BaseTool(**(defaults | settings))
    new_tool._parameter_descriptions = docstring.parameters
    new_tool._is_classmethod = is_classmethod
    new_tool._unbound = is_classmethod or _is_method(function)

    if not new_tool.description:
        new_tool.description = _description_in_schema(new_tool)
    if inspect.isclass(function):
        needs_description = False  # As when the class itself is bound: its name and fields describe it.
    if needs_description and not new_tool.description:
        raise ValueError(
            f"The tool {new_tool.name!r} needs a docstring or description=, so a model knows when to use it."
        )

    # Building the schema now makes a bad signature fail where the tool is defined.
    _ = new_tool.parameters
    return new_tool


def _description_in_schema(new_tool: BaseTool) -> str:
    if not new_tool._given_schema:
        return ""
    description: str = new_tool.parameters.get("description", "")
    return description


def _is_method(function: Callable[..., Any]) -> bool:
    """Return whether `function` is defined in a class body and takes `self`."""
    if not inspect.isfunction(function):
        return False
    scope, _, _ = function.__qualname__.rpartition(".")
    # The scope of a nested function ends in "<locals>".
    if not scope or scope.endswith(">"):
        return False
    parameters = list(inspect.signature(function).parameters)
    return parameters[:1] == ["self"]
