"""Limits on a response's body, applied while it arrives and before it is parsed."""

from .._internal.json import MAX_ERROR_BYTES, MAX_PARSED_BYTES, MAX_REPLY_BYTES, parsed_size
from ..errors import ProviderError
from .deadline import Deadline

# However dense, this much is harmless. Most replies are shorter, and are spared the counting.
_UNCOUNTED_BYTES = 512 * 1024
# What the fields around an event's delta may take once parsed.
_ENVELOPE_BYTES = 1536


class ReplyLimits:
    """Refuses a reply that is too large, too dense or too late."""

    def __init__(self, deadline: Deadline | None) -> None:
        self._deadline = deadline
        self._size = 0
        self._parsed_size = 0

    def count(self, data: bytes) -> None:
        """Take the next bytes of a JSON body into account. Raises `ProviderError` past a limit, as the others do."""
        self.count_size(data)
        if self._is_long:
            self._add_parsed_size(parsed_size(data))

    def count_size(self, data: bytes) -> None:
        """Count bytes whose events are counted separately."""
        if self._deadline is not None:
            self._deadline.check()  # Ends a thread that would read keep-alives after its caller has gone.
        self._size += len(data)
        if self._size > MAX_REPLY_BYTES:
            raise ProviderError(f"The reply is larger than {MAX_REPLY_BYTES >> 20} MiB.", "server", retryable=False)

    def count_events(self, events: list[bytes]) -> None:
        """Count whole events, without the fields that every event repeats. Those are dropped as it is read."""
        if self._is_long:
            self._add_parsed_size(sum(max(0, parsed_size(event) - _ENVELOPE_BYTES) for event in events))

    @property
    def _is_long(self) -> bool:
        return self._size > _UNCOUNTED_BYTES

    def _add_parsed_size(self, size: int) -> None:
        self._parsed_size += size
        if self._parsed_size > MAX_PARSED_BYTES:
            message = f"The reply has too many JSON values: they would take over {MAX_PARSED_BYTES >> 20} MiB."
            raise ProviderError(message, "server", retryable=False)


class ErrorBody:
    """Keeps the start of an HTTP error's body. The status and the first words say all that is needed."""

    def __init__(self, deadline: Deadline | None) -> None:
        self._deadline = deadline
        self._kept = bytearray()

    def add(self, data: bytes) -> None:
        """Keep as much of `data` as there is room for."""
        room = MAX_ERROR_BYTES - len(self._kept)
        self._kept += data[:room]

    def has_enough(self) -> bool:
        """Return whether to stop reading."""
        is_late = self._deadline is not None and not self._deadline.remaining()
        return is_late or len(self._kept) >= MAX_ERROR_BYTES

    def __bytes__(self) -> bytes:
        return bytes(self._kept)
