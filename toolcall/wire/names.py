"""Stand-ins for the names and ids that a provider would refuse."""

import hashlib
import re
from collections.abc import Container

_ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def digest(text: str, length: int) -> str:
    """Letters and digits that depend on `text` alone."""
    return "".join(_ALPHABET[byte % 62] for byte in hashlib.sha256(text.encode(errors="replace")).digest()[:length])


def alias(name: str) -> str:
    """A tool name that every wire takes. It depends on `name` alone, so it stays the same as tools come and go."""
    readable = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return f"{readable if readable[:1].isalpha() else 't' + readable:.57}_{digest(name, 6)}"


def fresh_id(seed: str, *taken: Container[str]) -> str:
    """A call id that every wire takes, derived from `seed`."""
    candidate = digest(seed, 9)
    while any(candidate in ids for ids in taken):
        candidate = digest(candidate, 9)
    return candidate
