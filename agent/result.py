"""What a type checker sees of an agent's result."""

from typing import TYPE_CHECKING, Any, Generic, Literal, overload

from toolcall import BaseMessage

from .threads.interrupts import Interrupt
from .threads.schema import ResponseT


class AgentResult(dict[str, Any], Generic[ResponseT]):
    """The state that a run ends with. It is only a type: the object is a plain dict.

    It is not a `TypedDict`, which would refuse the keys that a `state_schema` or a middleware adds.
    """

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, key: Literal["messages"], /) -> list[BaseMessage]: ...
        @overload
        def __getitem__(self, key: Literal["structured_response"], /) -> ResponseT: ...
        @overload
        def __getitem__(self, key: Literal["__interrupt__"], /) -> list[Interrupt]: ...
        @overload
        def __getitem__(self, key: str, /) -> Any: ...
        def __getitem__(self, key: str, /) -> Any: ...
