"""Keeps a forked child off the connections of a user's own client, which cannot be made again."""

from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakValueDictionary

from .._internal.forks import in_forked_child

_HTTP_LIBRARIES = ("httpx", "httpx2")

# By id. Several models may share a client, and it may outlive them.
_used_here: WeakValueDictionary[int, Any] = WeakValueDictionary()
_used_by_parent: dict[int, Any] = {}


def _inherit() -> None:
    _used_by_parent.update(_used_here)
    _used_here.clear()


in_forked_child(_inherit)


def claim_given_clients(client: Any, client_options: Mapping[str, Any]) -> None:
    """Note that this process is sending through what the user gave. Raises `RuntimeError` if its parent has."""
    if client is None and not client_options:
        return
    given = list(_http_clients_in([client, client_options], depth=3))
    if hasattr(client, "__weakref__"):
        given.append(client)
    for each in given:
        if id(each) in _used_by_parent:
            raise RuntimeError(
                f"This model's own {type(each).__name__} was used before the process forked. Its connections are "
                "the parent's, so it could get another caller's reply. Make the client and the model after the fork, "
                "or let toolcall make the client."
            )
        _used_here[id(each)] = each


def _http_clients_in(values: list[Any], depth: int) -> Iterator[Any]:
    """Yield the HTTP clients in options or in an SDK's client. Copies of an SDK's client share theirs."""
    for value in values:
        if isinstance(value, str | int | float | None):
            continue
        if _is_http_client(value):
            yield value
        elif depth > 1:
            fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
            yield from _http_clients_in(list(fields.values()), depth - 1)


def _is_http_client(value: object) -> bool:
    return any(
        cls.__name__ in ("Client", "AsyncClient") and cls.__module__.partition(".")[0] in _HTTP_LIBRARIES
        for cls in type(value).__mro__
    )
