"""`RunnableOf[Input, Output]`: a `Runnable` whose input and output a type checker knows.

At run time it is `Runnable` itself. A real `Generic` base would change the method resolution order of users' models.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

from .config import ConfigLike
from .runnable import Runnable

InputT = TypeVar("InputT", contravariant=True)
OutputT = TypeVar("OutputT")
Configs = ConfigLike | Sequence[ConfigLike]

if TYPE_CHECKING:

    class RunnableOf(Runnable, Generic[InputT, OutputT]):
        def invoke(self, input: InputT, config: ConfigLike = None, **options: Any) -> OutputT: ...

        async def ainvoke(self, input: InputT, config: ConfigLike = None, **options: Any) -> OutputT: ...

        @overload  # type: ignore[override]
        def batch(
            self,
            inputs: Iterable[InputT],
            config: Configs = None,
            *,
            return_exceptions: Literal[False] = False,
            **options: Any,
        ) -> list[OutputT]: ...
        @overload
        def batch(
            self, inputs: Iterable[InputT], config: Configs = None, *, return_exceptions: bool, **options: Any
        ) -> list[OutputT | Exception]: ...
        def batch(self, *args: Any, **options: Any) -> list[Any]: ...

        @overload  # type: ignore[override]
        async def abatch(
            self,
            inputs: Iterable[InputT],
            config: Configs = None,
            *,
            return_exceptions: Literal[False] = False,
            **options: Any,
        ) -> list[OutputT]: ...
        @overload
        async def abatch(
            self, inputs: Iterable[InputT], config: Configs = None, *, return_exceptions: bool, **options: Any
        ) -> list[OutputT | Exception]: ...
        async def abatch(self, *args: Any, **options: Any) -> list[Any]: ...

else:

    class RunnableOf:
        def __class_getitem__(cls, parameters):
            return Runnable
