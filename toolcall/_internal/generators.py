"""Reading nested async generators so that they close in order."""

import sys
import types
from collections.abc import AsyncIterator, Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")


@types.coroutine
def next_inner(items: AsyncIterator[T]) -> Generator[Any, Any, T | None]:
    """Return `anext(items, None)`, for a generator that will close `items` itself.

    When an event loop ends, it closes all the async generators that it knows of at once. Nested ones then fail with
    "already running" and leave their sockets open. This hides from the loop any generator that starts while `items`
    advances, so that only the outermost is closed by the loop, and each closes the next.
    """

    async def step() -> T | None:
        return await anext(items, None)

    # This is `yield from step()`, written out so that the loop's hook is off only while the step itself runs.
    steps = step()
    resume: Callable[[Any], Any] = steps.send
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
            value = yield awaited
            resume = steps.send
        except BaseException as error:
            value = error
            resume = steps.throw
