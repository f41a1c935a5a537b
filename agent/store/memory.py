"""A store for tests and single processes."""

import copy
from collections.abc import Callable
from datetime import UTC, datetime

from toolcall._internal.forks import ForkSafeLock
from toolcall._internal.json import JSON

from .base import Address, Item, Namespace, Store, T


class InMemoryStore(Store):
    """Keeps dicts under a namespace and a key, for the life of the process. Values are copied in and out."""

    def __init__(self) -> None:
        self._items: dict[Address, Item] = {}
        self._lock = ForkSafeLock()

    async def _without_blocking(self, work: Callable[[], T]) -> T:
        return work()

    def _write_item(self, address: Address, value: JSON) -> None:
        now = datetime.now(UTC)
        with self._lock:
            previous = self._items.get(address)
            self._items[address] = Item(
                namespace=address.namespace,
                key=address.key,
                value=copy.deepcopy(value),
                created_at=previous.created_at if previous else now,
                updated_at=now,
            )

    def _read_item(self, address: Address) -> Item | None:
        return copy.deepcopy(self._items.get(address))

    def _remove_item(self, address: Address) -> None:
        with self._lock:
            self._items.pop(address, None)

    def _find_items(self, prefix: Namespace, fields: JSON, limit: int, offset: int) -> list[Item]:
        with self._lock:
            under_prefix = [item for item in self._items.values() if item.namespace[: len(prefix)] == prefix]
        matching = [item for item in under_prefix if _has_fields(item.value, fields)]
        page = matching[offset : offset + limit]
        return copy.deepcopy(page)


def _has_fields(value: JSON, fields: JSON) -> bool:
    return all(name in value and value[name] == wanted for name, wanted in fields.items())
