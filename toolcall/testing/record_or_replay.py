"""Record and replay, at the transport, so that the real request builder and parser still run."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from ..wire.transport import interceptors
from .fixture import Fixture, FixtureError, load
from .matching import Matcher
from .player import Player
from .recorder import Recorder
from .scrubbing import Patterns, Scrubber, listed
from .updater import Updater

RecordingMode = Literal["replay", "once", "changed", "record"]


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
            `"changed"` replays the requests that the file has, and records the others.
        ignore: Regular expressions for text that may differ between runs, such as a date.
        scrub: Exact strings, or compiled patterns, that must not be written. Credentials never are.
        paced: Replay with the waits that were recorded.
        note: Written into the file, to say how it was made.

    Raises:
        FixtureError: The file is missing or damaged, or cannot be written.
        FixtureMismatchError: From a model call whose request is not in the file. If it ends a task or a thread
            and reaches nobody, the block raises it when it ends.
    """
    if mode not in get_args(RecordingMode):
        raise ValueError(f'mode is "replay", "once", "changed" or "record", not {mode!r}.')
    file = Path(path).absolute()
    scrubber = Scrubber(scrub)
    ignored = [re.compile(pattern) for pattern in listed(ignore)]

    is_from_scratch = mode == "record" or (mode != "replay" and not file.exists())
    fixture = _replaced_fixture(file) if is_from_scratch else load(file)
    matcher = Matcher(str(file), fixture.exchanges, ignored)

    interceptor: Recorder | Player | Updater
    if is_from_scratch:
        interceptor = Recorder(file, scrubber, note, matcher, paced)
    elif mode == "changed":
        no_exchanges = Matcher(str(file), [], ignored)  # What is replayed keeps its own waits.
        recorder = Recorder(file, scrubber, note or fixture.note, no_exchanges, paced)
        interceptor = Updater(Player(file, scrubber, matcher, paced), recorder, matcher)
    else:
        interceptor = Player(file, scrubber, matcher, paced)

    interceptors.append(interceptor)
    try:
        yield
    finally:
        interceptors.remove(interceptor)
    # Not reached if the block raised.
    matcher.mismatches.raise_lost()
    interceptor.finish()


def _replaced_fixture(file: Path) -> Fixture:
    """Return what a new recording replaces. Recording is also the remedy for a damaged file."""
    try:
        return load(file)
    except FixtureError:
        return Fixture(exchanges=[])
