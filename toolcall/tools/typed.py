"""What a type checker sees of `@tool`: its settings, and the signature of the function."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, Protocol, TypeVar, overload

from typing_extensions import TypedDict

from .base import BaseTool, ToolException

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
ReturnT = TypeVar("ReturnT")
# Not a `ParamSpec` and a result: mypy would take a list of tools with different parameters for a `list[object]`.
FunctionT = TypeVar("FunctionT", covariant=True)


class ToolSettings(TypedDict, total=False):
    """The attributes of `BaseTool` that can be given as keywords, apart from `name` and `description`."""

    args_schema: Any
    return_direct: bool | None
    response_format: Literal["content", "content_and_artifact"] | None
    handle_tool_error: bool | str | Callable[[ToolException], Any] | None
    idempotent: bool | None
    timeout: float | None
    sequential: bool | None
    strict: bool | None
    extras: Mapping[str, Any] | None
    extra_arguments: Literal["refuse", "ignore"] | None
    tags: list[str] | None
    metadata: Mapping[str, Any] | None


class DecoratorSettings(ToolSettings, total=False):
    """The keywords of `@tool`."""

    name: str | None
    description: str | None
    parse_docstring: bool


class FunctionTool(BaseTool, Generic[FunctionT]):
    """A tool that is called as its function is. It is only a type: the object is a plain `BaseTool`."""

    if TYPE_CHECKING:

        def __call__(self: "FunctionTool[Callable[P, ReturnT]]", /, *args: P.args, **kwargs: P.kwargs) -> ReturnT:
            """Call the function itself."""


class Method(Protocol[P, R]):
    """A function that takes `self`, which a tool binds as Python would."""

    def __call__(_, /, self: Any, *args: P.args, **kwargs: P.kwargs) -> R: ...  # noqa: D102


class ClassMethod(Protocol[P, R]):
    """A function that takes `cls`."""

    def __call__(_, /, cls: Any, *args: P.args, **kwargs: P.kwargs) -> R: ...  # noqa: D102


class ToolDecorator(Protocol):
    """What `tool(...)` returns when it is given only a name or settings."""

    @overload
    def __call__(self, function: Method[P, ReturnT], /) -> FunctionTool[Callable[P, ReturnT]]: ...
    @overload
    def __call__(self, function: ClassMethod[P, ReturnT], /) -> FunctionTool[Callable[P, ReturnT]]: ...
    @overload
    def __call__(self, function: Callable[P, ReturnT], /) -> FunctionTool[Callable[P, ReturnT]]: ...
