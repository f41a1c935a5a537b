"""Keeps the order of a call's arguments when an editor sorts a fixture's keys.

That order reaches the tool, and so its result and the next request.
"""

from collections.abc import Iterable, Iterator

from .._internal.json import JSON

_ARGUMENT_FIELDS = ("input", "args", "arguments")


def key_order_of(reply: object) -> list[list[str]]:
    """Return the keys of each object in a reply's parsed arguments."""
    return [list(arguments) for arguments in _argument_objects(reply)]


def restore_key_order(reply: object, key_order: Iterable[list[str]]) -> None:
    """Reorder a reply's arguments in place, as `key_order_of` found them. An object with other keys is left alone."""
    objects = list(_argument_objects(reply))
    for arguments, keys in zip(objects, key_order, strict=False):
        if sorted(keys) != sorted(arguments):
            continue
        for key in keys:
            arguments[key] = arguments.pop(key)  # Moves it to the end.


def _argument_objects(value: object, in_arguments: bool = False) -> Iterator[JSON]:
    """Yield the arguments' objects that have several keys, in a sequence that sorting the keys cannot change."""
    if isinstance(value, list):
        for item in value:
            yield from _argument_objects(item, in_arguments)
    elif isinstance(value, dict):
        if in_arguments and len(value) > 1:
            yield value
        for key in sorted(value):
            yield from _argument_objects(value[key], in_arguments or key in _ARGUMENT_FIELDS)
