"""Record and replay, at the transport, so that the real request builder and parser still run."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from ..wire.transport import interceptors
from .fixture import load
from .matching import Matcher
from .player import Player
from .recorder import Recorder
from .scrubbing import Patterns, Scrubber, listed

RecordingMode = Literal["replay", "once", "record"]


@contextmanager
def recording(
    path: str | os.PathLike[str],
    mode: RecordingMode = "replay",
    *,
    ignore: Patterns = (),
    scrub: Patterns = (),
    paced: bool = False,
    note: str = "",
) -> Iterator[None]:
    """Send every model call in this process, from any thread, through one fixture file while the block is open.

    Args:
        path: The fixture file.
        mode: `"replay"` needs no key and opens no socket. `"record"` calls the provider, and writes the file if the
            block ends without an exception. `"once"` records if the file is missing, and otherwise replays.
        ignore: Regular expressions for text that may differ between runs, such as a date.
        scrub: Exact strings, or compiled patterns, that must not be written. Credentials never are.
        paced: Replay with the waits that were recorded.
        note: Written into the file, to say how it was made.

    Raises:
        FixtureError: The file is missing or damaged, or cannot be written.
        FixtureMismatchError: From a model call whose request is not in the file.
    """
    if mode not in get_args(RecordingMode):
        raise ValueError(f'mode is "replay", "once" or "record", not {mode!r}.')
    file = Path(path).absolute()
    scrubber = Scrubber(scrub)
    ignored = [re.compile(pattern) for pattern in listed(ignore)]

    interceptor: Recorder | Player
    if mode == "record" or (mode == "once" and not file.exists()):
        interceptor = Recorder(file, scrubber, note)
    else:
        matcher = Matcher(str(file), load(file).exchanges, ignored)
        interceptor = Player(file, scrubber, matcher, paced)

    interceptors.append(interceptor)
    try:
        yield
    finally:
        interceptors.remove(interceptor)
    interceptor.finish()  # Not reached if the block raised.
