"""The parts of requests that toolcall builds differently than a release did, so that a mismatch can say why.

A request that was right never changes. Whoever corrects one adds a row to `CHANGES`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .fixture import Exchange
from .mislabelled import has_mislabelled_attachment

_ANYTHING = "(?s:.*)"


@dataclass(frozen=True)
class Difference:
    """One value that differs between a recorded request and today's.

    Attributes:
        path: Where it is, as a mismatch shows it, such as `request.messages[0].role`.
        old: The recorded value as JSON text, or `""` if there was none.
        new: The same for today's value.
    """

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class RequestChange:
    """One correction to the requests that toolcall builds. Each pattern must match the whole of its text.

    A fixture does not say which release made it. So describe the old form closely enough that today's toolcall could
    not have sent it, or a user's own change will be blamed on the library.

    Attributes:
        why: What changed and why, in a sentence or two.
        path: The pattern of the `Difference.path` of each value that changed.
        old: The pattern of its `Difference.old`.
        new: The pattern of its `Difference.new`.
        wire: The pattern of the wire's name.
        when: A further test of the recorded exchange, for what patterns cannot say.
    """

    why: str
    path: str
    old: str = _ANYTHING
    new: str = _ANYTHING
    wire: str = _ANYTHING
    when: Callable[[Exchange], bool] | None = None

    def explains(self, difference: Difference, recorded: Exchange) -> bool:
        """Return whether this change accounts for a difference from the `recorded` request."""
        texts_and_patterns = [
            (recorded.wire, self.wire),
            (difference.path, self.path),
            (difference.old, self.old),
            (difference.new, self.new),
        ]
        if not all(re.fullmatch(pattern, text) for text, pattern in texts_and_patterns):
            return False
        return self.when is None or self.when(recorded)


CHANGES = (
    RequestChange(
        why='prompt_cache=False was sent as "cache_control": false, which Anthropic refuses. It is now left out.',
        wire="anthropic",
        path=r"request\.cache_control",
        old='false|0|""',
        new="",
    ),
    RequestChange(
        why="Kimi's call ids were rewritten, which makes the model stop calling tools. They now keep their form.",
        path=r".*(\.id|_id|Id)",
        old='"[A-Za-z0-9]{9}"',
        new=r'"\S+:[0-9]+"',
        when=lambda recorded: "kimi" in recorded.model.lower(),
    ),
    RequestChange(
        why="An attachment was sent with a type that its data does not have. It now goes with its true type.",
        path=r".*\.(media_type|mimeType|format|url|image_url|document_url|file_data)",
        when=has_mislabelled_attachment,
    ),
)


def library_changes(differences: list[Difference], recorded: Exchange) -> Mapping[str, list[str]]:
    """Return the reason for each change to toolcall that shows in `differences`, with the paths that it explains."""
    paths_by_reason: dict[str, list[str]] = {}
    for change in CHANGES:
        paths = [difference.path for difference in differences if change.explains(difference, recorded)]
        if paths:
            paths_by_reason.setdefault(change.why, []).extend(paths)
    return paths_by_reason
