"""Data that outlives a thread, such as what is known about a user."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from toolcall._internal.json import JSON


@dataclass(frozen=True)
class Item:
    """One stored value."""

    namespace: tuple[str, ...]
    key: str
    value: JSON
    created_at: datetime
    updated_at: datetime


class InMemoryStore:
    """Dicts under a namespace and a key, for the life of the process. What goes in and comes out is copied."""

    def __init__(self) -> None:
        self._items: dict[tuple[tuple[str, ...], str], Item] = {}
        self._lock = threading.Lock()

    def put(self, namespace: Sequence[str], key: str, value: JSON) -> None:
        """Store `value`, in place of any under this namespace and key."""
        place, now = (_path(namespace), key), datetime.now(UTC)
        with self._lock:
            created = self._items[place].created_at if place in self._items else now
            self._items[place] = Item(*place, copy.deepcopy(value), created, now)

    def get(self, namespace: Sequence[str], key: str) -> Item | None:
        """The item, if there is one."""
        return copy.deepcopy(self._items.get((_path(namespace), key)))

    def delete(self, namespace: Sequence[str], key: str) -> None:
        """Remove the item, if there is one."""
        with self._lock:
            self._items.pop((_path(namespace), key), None)

    def search(
        self, prefix: Sequence[str], /, *, filter: JSON | None = None, limit: int = 10, offset: int = 0
    ) -> list[Item]:
        """The items whose namespace starts with `prefix` and whose value has the fields of `filter`, oldest first."""
        path, wanted = _path(prefix), (filter or {}).items()
        with self._lock:
            within = [item for item in self._items.values() if item.namespace[: len(path)] == path]
        found = [item for item in within if all(key in item.value and item.value[key] == v for key, v in wanted)]
        return copy.deepcopy(found[offset : offset + limit])

    async def aput(self, namespace: Sequence[str], key: str, value: JSON) -> None:
        """The async twin of `put`."""
        self.put(namespace, key, value)

    async def aget(self, namespace: Sequence[str], key: str) -> Item | None:
        """The async twin of `get`."""
        return self.get(namespace, key)

    async def adelete(self, namespace: Sequence[str], key: str) -> None:
        """The async twin of `delete`."""
        self.delete(namespace, key)

    async def asearch(self, prefix: Sequence[str], /, **options: Any) -> list[Item]:
        """The async twin of `search`."""
        return self.search(prefix, **options)


def _path(namespace: Sequence[str]) -> tuple[str, ...]:
    if isinstance(namespace, str):
        raise TypeError(f"A namespace is a tuple of strings, as in ({namespace!r},).")
    return tuple(namespace)
