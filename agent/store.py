"""Data that outlives a thread, such as what is known about a user."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from toolcall._internal.forks import ForkSafeLock
from toolcall._internal.json import JSON


@dataclass(frozen=True)
class Item:
    """One stored value."""

    namespace: tuple[str, ...]
    key: str
    value: JSON
    created_at: datetime
    updated_at: datetime


class _Address(NamedTuple):
    namespace: tuple[str, ...]
    key: str


class InMemoryStore:
    """Keeps dicts under a namespace and a key, for the life of the process. Values are copied in and out."""

    def __init__(self) -> None:
        self._items: dict[_Address, Item] = {}
        self._lock = ForkSafeLock()

    def put(self, namespace: Sequence[str], key: str, value: JSON) -> None:
        """Store `value`, replacing any value under this namespace and key."""
        address = _Address(_as_tuple(namespace), key)
        now = datetime.now(UTC)
        with self._lock:
            previous = self._items.get(address)
            self._items[address] = Item(
                namespace=address.namespace,
                key=key,
                value=copy.deepcopy(value),
                created_at=previous.created_at if previous else now,
                updated_at=now,
            )

    def get(self, namespace: Sequence[str], key: str) -> Item | None:
        """Return the item, or `None` if there is none."""
        address = _Address(_as_tuple(namespace), key)
        return copy.deepcopy(self._items.get(address))

    def delete(self, namespace: Sequence[str], key: str) -> None:
        """Remove the item, if there is one."""
        address = _Address(_as_tuple(namespace), key)
        with self._lock:
            self._items.pop(address, None)

    def search(
        self, prefix: Sequence[str], /, *, filter: JSON | None = None, limit: int = 10, offset: int = 0
    ) -> list[Item]:
        """Return the items under the namespace `prefix` whose value has the fields of `filter`, oldest first."""
        prefix = _as_tuple(prefix)
        with self._lock:
            under_prefix = [item for item in self._items.values() if item.namespace[: len(prefix)] == prefix]
        matching = [item for item in under_prefix if _has_fields(item.value, filter or {})]
        page = matching[offset : offset + limit]
        return copy.deepcopy(page)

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


def _has_fields(value: JSON, fields: JSON) -> bool:
    return all(name in value and value[name] == wanted for name, wanted in fields.items())


def _as_tuple(namespace: Sequence[str]) -> tuple[str, ...]:
    if isinstance(namespace, str):
        raise TypeError(f"A namespace is a tuple of strings, as in ({namespace!r},).")
    return tuple(namespace)
