"""Reading nested async generators so that they close in order."""

import sys
import types
from collections.abc import AsyncIterator, Generator
from typing import Any, TypeVar

T = TypeVar("T")


@types.coroutine
def next_inner(items: AsyncIterator[T]) -> Generator[Any, Any, T | None]:
    """`anext(items, None)`, for a generator that will itself close `items`.

    An ending event loop closes all the generators that it knows of at once, so nested ones collide with "already
    running" and leave their sockets open. It is not told of those that start in here.
    """

    async def step() -> T | None:
        return await anext(items, None)

    steps = step()
    resume: Any = steps.send
    value = None
    while True:
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, hooks.finalizer)
        try:
            awaited = resume(value)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            value = None
            sys.set_asyncgen_hooks(*hooks)
        try:
            resume, value = steps.send, (yield awaited)
        except BaseException as error:
            resume, value = steps.throw, error
