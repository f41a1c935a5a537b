"""The values of JSON Schema's `format` that are enforced."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time


@dataclass(frozen=True)
class Format:
    """A text in this format matches `pattern` once it is in upper case, and `parse` raises no `ValueError` for it."""

    pattern: str
    parse: Callable[[str], object] = str

    def check(self, value: object) -> bool:
        """Return whether `value` is acceptable, or raise `ValueError`. A format says nothing about other types."""
        if not isinstance(value, str):
            return True
        text = value.upper()
        if not re.fullmatch(self.pattern, text, re.ASCII):
            return False
        self.parse(text)
        return True


# The offset is optional, as it is for Pydantic: many a server that says "date-time" means local time.
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?"
_HOST_LABEL = r"(?!-)[A-Z\d-]{1,63}(?<!-)"

OWN_FORMATS = {
    "time": Format(_TIME, time.fromisoformat),
    "date-time": Format(rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}", datetime.fromisoformat),
    "duration": Format(r"-?P(?=.)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?"),
    "uri": Format(r"[A-Z][A-Z\d+.-]*:\S*"),
    "hostname": Format(rf"{_HOST_LABEL}(\.{_HOST_LABEL})*\.?"),
}
# `jsonschema` checks these. Its other checks vary with what is installed.
LIBRARY_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")
CHECKED_FORMATS = (*OWN_FORMATS, *LIBRARY_FORMATS)
