"""Timeouts in the unit that Google's and Mistral's SDKs take."""


def in_milliseconds(seconds: float | None) -> int | None:
    """Return a timeout in whole milliseconds. It is at least 1, so that a tiny timeout does not become none."""
    if seconds is None:
        return None
    return max(1, int(seconds * 1000))
