"""Warning of what a conversion leaves out."""

import warnings
from collections.abc import Container, Mapping
from typing import Any

from ..errors import AdjustmentWarning

_ADVICE = "get_adapter(provider).import_messages keeps a provider's own fields, and additional_kwargs keeps yours."


def warn_of_loss(message: str) -> None:
    """Issue an `AdjustmentWarning`."""
    warnings.warn(message, AdjustmentWarning, stacklevel=2)


def warn_of_unread(given: Mapping[str, Any], read_keys: Container[str], owner: str) -> None:
    """Warn if `given` has a value under any other key than `read_keys`. `owner` says what it is."""
    unread = [repr(key) for key, value in given.items() if key not in read_keys and not _is_empty(value)]
    if unread:
        warn_of_loss(f"convert_to_messages leaves out the {', '.join(unread)} of {owner}. {_ADVICE}")


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)
