"""Stand-ins for signed reasoning. Each says who issued it, what it covers, and what came before it."""

import base64
import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

_MARK = "fake-signature:"  # A multiple of three bytes, so that its base64 is a prefix of every signature.
_ENCODED_MARK = base64.b64encode(_MARK.encode()).decode()


class Signature(NamedTuple):
    """The issuer, and digests of the signed text and of the conversation that it is bound to (or "")."""

    issuer: str
    text: str
    prefix: str


def digest(*values: Any) -> str:
    """Forty hex digits that depend only on `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:40]


def sign(issuer: str, text: str, prefix: str = "") -> str:
    """A base64 signature, as SDKs that decode signatures need."""
    return base64.b64encode(f"{_MARK}{issuer}:{digest(text)}:{prefix}".encode()).decode()


def read(signature: Any) -> Signature | None:
    """What one of our signatures says. `None` for anything else: a real signature cannot be checked."""
    if not (isinstance(signature, str) and signature.startswith(_ENCODED_MARK)):
        return None
    fields = base64.b64decode(signature + "==").decode().removeprefix(_MARK).split(":")
    return Signature(*fields) if len(fields) == 3 else Signature("a damaged signature", "", "")


def signed(where: str, signature: Any, text: str) -> Iterator[str]:
    """Reasoning must come back with its signature, and unedited."""
    if not signature:
        yield f"{where}: the reasoning has no signature"
    elif (ours := read(signature)) and ours.text != digest(text):
        yield f"{where}: invalid signature: the reasoning was changed"


def foreign(value: Any, issuer: str) -> Iterator[str]:
    """No part of a request may hold what another provider signed."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from foreign(item, issuer)
    elif (ours := read(value)) and ours.issuer != issuer:
        yield f"invalid signature: it comes from {ours.issuer}, not from {issuer}"
