"""What every store does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from toolcall._internal.json import JSON

T = TypeVar("T")

Namespace = tuple[str, ...]


@dataclass(frozen=True)
class Item:
    """One stored value."""

    namespace: tuple[str, ...]
    key: str
    value: JSON
    created_at: datetime
    updated_at: datetime


class Address(NamedTuple):
    """Where an item is kept."""

    namespace: Namespace
    key: str


class Store(ABC):
    """Keeps dicts under a namespace and a key. Values are copied in and out."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def put(self, namespace: Sequence[str], key: str, value: JSON) -> None:
        """Store `value`, replacing any value under this namespace and key."""
        self._write_item(Address(_as_tuple(namespace), key), value)

    def get(self, namespace: Sequence[str], key: str) -> Item | None:
        """Return the item, or `None` if there is none."""
        return self._read_item(Address(_as_tuple(namespace), key))

    def delete(self, namespace: Sequence[str], key: str) -> None:
        """Remove the item, if there is one."""
        self._remove_item(Address(_as_tuple(namespace), key))

    def search(
        self, prefix: Sequence[str], /, *, filter: JSON | None = None, limit: int = 10, offset: int = 0
    ) -> list[Item]:
        """Return the items under the namespace `prefix` whose value has the fields of `filter`, oldest first."""
        return self._find_items(_as_tuple(prefix), filter or {}, limit, offset)

    async def aput(self, namespace: Sequence[str], key: str, value: JSON) -> None:
        """The async twin of `put`."""
        await self._without_blocking(partial(self.put, namespace, key, value))

    async def aget(self, namespace: Sequence[str], key: str) -> Item | None:
        """The async twin of `get`."""
        return await self._without_blocking(partial(self.get, namespace, key))

    async def adelete(self, namespace: Sequence[str], key: str) -> None:
        """The async twin of `delete`."""
        await self._without_blocking(partial(self.delete, namespace, key))

    async def asearch(self, prefix: Sequence[str], /, **options: Any) -> list[Item]:
        """The async twin of `search`."""
        return await self._without_blocking(partial(self.search, prefix, **options))

    def close(self) -> None:  # noqa: B027
        """Close any connections. A later call opens new ones."""

    @abstractmethod
    async def _without_blocking(self, work: Callable[[], T]) -> T:
        """Do `work` where it does not hold up the event loop."""

    @abstractmethod
    def _write_item(self, address: Address, value: JSON) -> None:
        """Add an item, or replace its value and keep its place in the order."""

    @abstractmethod
    def _read_item(self, address: Address) -> Item | None:
        """Return a copy of an item, if there is one."""

    @abstractmethod
    def _remove_item(self, address: Address) -> None:
        """Remove an item, if there is one."""

    @abstractmethod
    def _find_items(self, prefix: Namespace, fields: JSON, limit: int, offset: int) -> list[Item]:
        """Return a page of the items under `prefix` that have `fields`, in the order they were added."""


def _as_tuple(namespace: Sequence[str]) -> Namespace:
    if isinstance(namespace, str):
        raise TypeError(f"A namespace is a tuple of strings, as in ({namespace!r},).")
    return tuple(namespace)
