"""A set of formats, arranged by the markers that show them."""

from functools import lru_cache
from typing import NamedTuple

from . import markdown
from .cursor import Stops
from .format import Syntax, TextFormat, syntax_of
from .formats import FORMATS, RESULT_MARKER, THINK_TAGS
from .template import Template


class Candidates(NamedTuple):
    """What may stand at one marker."""

    calls: list[Syntax]
    sections: list[Syntax]
    reasoning: dict[str, str]
    framing: list[Template]


class Grammar:
    """What to look for in a text.

    Attributes:
        unmarked: The formats that have no marker.
        leading: Those whose marker is a word, so that it counts only at the start of a reply.
        leading_candidates: The same, as candidates.
        framing: All the markup that is only left out.
        candidates: For each other marker, what may stand there. No marker is the start of another.
        stops: Those markers, the think tags and what matters to Markdown.
    """

    def __init__(self, formats: tuple[TextFormat, ...]) -> None:
        syntaxes = [syntax_of(text_format) for text_format in formats]
        self.unmarked = [syntax for syntax in syntaxes if not syntax.first.marker]
        self.leading = [syntax for syntax in syntaxes if syntax.first.marker[:1].isalnum()]
        self._marked = [syntax for syntax in syntaxes if syntax not in self.unmarked + self.leading]
        self._reasoning = dict(text_format.reasoning for text_format in formats if text_format.reasoning)
        distinct_framing = {tuple(template.steps): template for syntax in syntaxes for template in syntax.framing}
        self.framing = list(distinct_framing.values())

        markers = {RESULT_MARKER, *self._reasoning, *THINK_TAGS, *THINK_TAGS.values()}
        markers.update(syntax.first.marker for syntax in self._marked)
        markers.update(template.marker for template in self.framing)
        shortest = [marker for marker in markers if not marker.startswith(tuple(markers - {marker}))]
        self.candidates = {marker: self._candidates_at(marker) for marker in shortest}
        self.stops = Stops([*shortest, *markdown.CHARACTERS])
        self.leading_candidates = Candidates(
            calls=[syntax for syntax in self.leading if not syntax.section],
            sections=[syntax for syntax in self.leading if syntax.section],
            reasoning={},
            framing=[],
        )
        self._by_first_character: dict[str, list[str]] = {}
        for marker in shortest:
            self._by_first_character.setdefault(marker[0], []).append(marker)
        self._signs = [*shortest, *(syntax.first.marker for syntax in self.leading)]

    def markers_starting_with(self, character: str) -> list[str]:
        """Return the keys of `candidates` that start with `character`."""
        return self._by_first_character.get(character, [])

    def has_marker_in(self, text: str) -> bool:
        """Return whether `text` has any marker. Most have none, and need not be scanned."""
        return any(marker in text for marker in self._signs)

    def _candidates_at(self, marker: str) -> Candidates:
        syntaxes = [syntax for syntax in self._marked if syntax.first.marker.startswith(marker)]
        return Candidates(
            calls=[syntax for syntax in syntaxes if not syntax.section],
            sections=[syntax for syntax in syntaxes if syntax.section],
            reasoning={start: end for start, end in self._reasoning.items() if start.startswith(marker)},
            framing=[template for template in self.framing if template.marker.startswith(marker)],
        )


@lru_cache(maxsize=32)
def grammar_of(formats: tuple[TextFormat, ...] | None) -> Grammar:
    """Return the grammar for some formats, or for all the built-in ones."""
    return Grammar(FORMATS if formats is None else formats)
