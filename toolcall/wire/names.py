"""Stand-ins for the names and ids that a provider would refuse."""

import hashlib
import re
from collections.abc import Container

_ALPHABET = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# Kimi's form of call id. The model reads the tool's name from it, and copies the form of those in its history.
_NUMBERED_ID = re.compile(r"(?P<stem>functions\.[^\s:]+:)(?P<number>[0-9]{1,9})")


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


def id_in_place_of(given: str, seed: str, *taken: Container[str]) -> str:
    """Return an id for a call whose own is missing or used. One in Kimi's form gets a free number."""
    numbered = _NUMBERED_ID.fullmatch(given)
    if not numbered:
        return fresh_id(seed, *taken)

    def is_taken(number: int) -> bool:
        candidate = f"{numbered['stem']}{number}"
        return any(candidate in ids for ids in taken)

    # Some hosts count from 0 in every reply. Doubling and then halving finds the end of a long run in a few steps.
    used = int(numbered["number"])
    free = used + 1
    while is_taken(free):
        used = free
        free *= 2
    while free - used > 1:
        middle = (used + free) // 2
        if is_taken(middle):
            used = middle
        else:
            free = middle
    return f"{numbered['stem']}{free}"
