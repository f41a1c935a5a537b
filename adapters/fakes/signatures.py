"""Stand-ins for signed reasoning. Each says who issued it, what it covers, and what came before it."""

import base64
import hashlib
import json
from collections.abc import Iterator
from typing import NamedTuple

_MARK = "fake-signature:"  # A multiple of three bytes, so that its base64 is a prefix of every signature.
_ENCODED_MARK = base64.b64encode(_MARK.encode()).decode()


class Signature(NamedTuple):
    """The issuer, and digests of the signed text and of the conversation that it is bound to (or "")."""

    issuer: str
    text: str
    prefix: str


def digest(*values: object) -> str:
    """Return forty hex digits that depend only on `values`."""
    text = json.dumps(values, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:40]


def sign(issuer: str, text: str, prefix: str = "") -> str:
    """Return a signature for `text`. It is in base64, because some SDKs decode signatures."""
    signature = f"{_MARK}{issuer}:{digest(text)}:{prefix}"
    return base64.b64encode(signature.encode()).decode()


def read_signature(value: object) -> Signature | None:
    """Return what one of our signatures says, or `None` for anything else: a real signature cannot be checked."""
    if not isinstance(value, str) or not value.startswith(_ENCODED_MARK):
        return None
    decoded = base64.b64decode(value + "==").decode()
    fields = decoded.removeprefix(_MARK).split(":")
    if len(fields) != len(Signature._fields):
        return Signature("a damaged signature", "", "")
    return Signature(*fields)


def check_signed(where: str, value: object, text: str) -> Iterator[str]:
    """Reasoning must come back with its signature, and unedited."""
    if not value:
        yield f"{where}: the reasoning has no signature"
        return
    signature = read_signature(value)
    if signature and signature.text != digest(text):
        yield f"{where}: invalid signature: the reasoning was changed"


def check_issuer(value: object, issuer: str) -> Iterator[str]:
    """No part of a request may hold what another provider signed."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from check_issuer(item, issuer)
        return
    signature = read_signature(value)
    if signature and signature.issuer != issuer:
        yield f"invalid signature: it comes from {signature.issuer}, not from {issuer}"
