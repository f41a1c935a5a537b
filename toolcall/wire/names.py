"""Stand-ins for the names and ids that a provider would refuse."""

import hashlib
import re
from collections.abc import Container

_ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def digest(text: str, length: int) -> str:
    """Return `length` letters and digits that depend on `text` alone."""
    hashed = hashlib.sha256(text.encode(errors="replace")).digest()
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in hashed[:length])


def alias(name: str) -> str:
    """Return a tool name that every wire accepts. It depends on `name` alone, so other tools do not change it."""
    readable = re.sub(r"[^A-Za-z0-9_]", "_", name)
    if not readable[:1].isalpha():
        readable = "t" + readable
    return f"{readable[:57]}_{digest(name, 6)}"  # At most 64 characters.


def fresh_id(seed: str, *taken: Container[str]) -> str:
    """Return a call id that every wire accepts, derived from `seed` and in none of `taken`."""
    candidate = digest(seed, 9)
    while any(candidate in ids for ids in taken):
        candidate = digest(candidate, 9)
    return candidate
