"""The ids that a thread has used. They only accumulate, so the old ones are kept as text that is searched in place."""

import json
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, MutableSet, Set
from typing import Any, Self

from toolcall._internal.cached import cached_property


class PackedIds(Mapping[Any, Any]):
    """A mapping as sorted lines: a key and a value, both as JSON, with a tab between them."""

    def __init__(self, text: str = "") -> None:
        self.text = text

    def __getitem__(self, key: Any) -> Any:
        value = self.find(key)
        if value is None:
            raise KeyError(key)
        return json.loads(value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    @cached_property
    def _keys(self) -> list[Any]:
        written = ",".join(line.partition("\t")[0] for line in self.text.splitlines())
        keys: list[Any] = json.loads(f"[{written}]")
        return keys

    def find(self, key: Any) -> str | None:
        """Return the JSON of a key's value, by binary search."""
        wanted = json.dumps(key)
        low = 0
        high = len(self.text)
        while low < high:
            start = self.text.rfind("\n", 0, (low + high) // 2) + 1
            end = self.text.index("\n", start)
            found, _, value = self.text[start:end].partition("\t")
            if found == wanted:
                return value
            if found < wanted:
                low = end + 1
            else:
                high = start
        return None

    def merged(self, entries: Mapping[Any, Any]) -> "PackedIds":
        """Return these ids with `entries` added."""
        written = dict(line.split("\t") for line in self.text.splitlines())
        for key, value in entries.items():
            written[json.dumps(key)] = json.dumps(value)
        return PackedIds("".join(f"{key}\t{written[key]}\n" for key in sorted(written)))


class IdMap(MutableMapping[Any, Any]):
    """Packed ids, and the entries that have been set since they were packed."""

    def __init__(self, packed: PackedIds, recent: dict[Any, Any]) -> None:
        self.packed = packed
        self.recent = recent

    def __contains__(self, key: object) -> bool:
        return key in self.recent or self.packed.find(key) is not None

    def __getitem__(self, key: Any) -> Any:
        if key in self.recent:
            return self.recent[key]
        return self.packed[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.recent[key] = value

    def __delitem__(self, key: Any) -> None:
        if key in self.packed:  # Rare: a call of an earlier step has been reopened.
            self.recent = {**self.packed, **self.recent}
            self.packed = PackedIds()
        del self.recent[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def _keys(self) -> list[Any]:
        recent = self.recent.copy()  # A parallel call may add to it.
        return [*recent, *(key for key in self.packed if key not in recent)]


class IdSet(MutableSet[Any]):
    """The keys of an `IdMap`, as a set."""

    def __init__(self, entries: IdMap) -> None:
        self.entries = entries

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def __iter__(self) -> Iterator[Any]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __or__(self, other: Set[Any]) -> Any:
        """Return the union without unpacking anything."""
        return IdSet(IdMap(self.entries.packed, self.entries.recent | dict.fromkeys(other, 0)))

    @classmethod
    def _from_iterable(cls, keys: Iterable[Any]) -> Self:
        return cls(IdMap(PackedIds(), dict.fromkeys(keys, 0)))

    def add(self, value: Any) -> None:
        """Add an id."""
        self.entries[value] = 0

    def discard(self, value: Any) -> None:
        """Remove an id, if it is there."""
        self.entries.pop(value, None)
