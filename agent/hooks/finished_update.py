"""A state hook's update, for a caller that may take it for a coroutine."""

from collections.abc import Generator
from typing import Any, NoReturn


class FinishedUpdate(dict[str, Any]):
    """An update that is also a coroutine with nothing left to do. Run or awaited, it gives the update or `None`."""

    def __await__(self) -> Generator[None, None, dict[str, Any] | None]:
        """Give the update at once."""
        yield from ()
        return dict(self) or None

    def send(self, value: None) -> NoReturn:
        """End with the update."""
        raise StopIteration(dict(self) or None)

    def throw(self, error: BaseException, *details: Any) -> NoReturn:
        """Raise `error`."""
        raise error

    def close(self) -> None:
        """Do nothing."""
