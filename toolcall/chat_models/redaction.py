"""Removing credentials from errors. Hosts echo a wrong key back, and the SDK's exception repeats it."""

from collections.abc import Mapping
from typing import Any

# Where the SDKs' exceptions keep what the host said.
_ERROR_ATTRIBUTES = ("message", "body", "details", "headers", "response")
_SHORTEST_SECRET_HEADER = 16


def secrets_in_headers(headers: Mapping[str, str]) -> list[str]:
    """Return the parts of the user's headers that may be credentials."""
    secrets = []
    for value in headers.values():
        if len(value.strip()) >= _SHORTEST_SECRET_HEADER:
            last_word = value.split()[-1]  # As in "Bearer TOKEN".
            secrets.append(last_word)
    return secrets


def redact_error(error: BaseException, secrets: list[str]) -> None:
    """Replace `secrets` in `error` and in the exceptions that led to it, in place."""
    seen_ids = set()
    current: BaseException | None = error
    while current is not None and id(current) not in seen_ids:
        seen_ids.add(id(current))
        current.args = tuple(_redacted(argument, secrets) for argument in current.args)
        attributes = vars(current)
        for name in _ERROR_ATTRIBUTES:
            if name in attributes:
                attributes[name] = _redacted(attributes[name], secrets)
        current = current.__cause__ or current.__context__


def _redacted(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "[redacted]")
    return value
