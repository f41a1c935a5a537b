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
        # Only ASCII is raised, since the upper case of a ligature is two plain letters.
        text = value.encode(errors="replace").upper().decode()
        if not re.fullmatch(self.pattern, text, re.ASCII):
            return False
        self.parse(text)
        return True


# The offset is optional, as it is for Pydantic: many a server that says "date-time" means local time.
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?"
# The names of services and containers have underscores.
_HOST_LABEL = r"(?!-)[\w-]{1,63}(?<!-)"
_UUID = r"[\dA-F]{8}(-[\dA-F]{4}){3}-[\dA-F]{12}"

OWN_FORMATS = {
    "time": Format(_TIME, time.fromisoformat),
    "date-time": Format(rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}", datetime.fromisoformat),
    "duration": Format(r"-?P(?=.)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?"),
    # These are the spellings that Pydantic takes for a UUID.
    "uuid": Format(rf"{_UUID}|[\dA-F]{{32}}|\{{{_UUID}\}}|URN:UUID:{_UUID}"),
    "uri": Format(r"[A-Z][A-Z\d+.-]*:\S*"),
    "hostname": Format(rf"{_HOST_LABEL}(\.{_HOST_LABEL})*\.?"),
}
# `jsonschema` checks these. Its other checks vary with what is installed.
LIBRARY_FORMATS = ("date", "email", "ipv4", "ipv6")
CHECKED_FORMATS = (*OWN_FORMATS, *LIBRARY_FORMATS)
