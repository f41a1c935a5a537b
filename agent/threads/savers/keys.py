"""The forms that a thread's id takes in a database."""

import hashlib

# An index cannot hold an id of any length, so it has only this many bytes of each.
ID_START_BYTES = 256


def id_bytes(thread_id: str) -> bytes:
    """Return any string as bytes. One string starts with another just if its bytes do."""
    return thread_id.encode(errors="surrogatepass")


def id_from_bytes(stored: bytes) -> str:
    """Return the string that `id_bytes` was given."""
    return stored.decode(errors="surrogatepass")


def thread_key(thread_id: str) -> str:
    """Return a short key for any string, which is safe in a row or a file name."""
    return hashlib.sha256(id_bytes(thread_id)).hexdigest()[:32]
