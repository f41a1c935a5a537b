"""Gemini's grounding, and the sources that it recites."""

from collections.abc import Iterator

from toolcall._internal.json import JSON
from toolcall.messages import Citation
from toolcall.wire.citations import Cited, Passage

from .fields import as_list, as_object, objects_in, passage, source


class Grounding:
    """The sources of one response. In a stream, a support's indexes count the chunks of all the events so far.

    Args:
        offset: How many bytes of the reply's text came in earlier responses.
    """

    def __init__(self, offset: int = 0) -> None:
        self._offset = offset
        self._chunks: list[JSON] = []
        self._supports: list[JSON] = []
        self._recited: list[JSON] = []

    def read(self, candidate: JSON) -> None:
        """Keep what a candidate adds."""
        if "groundingMetadata" in candidate:
            grounding = as_object(candidate["groundingMetadata"])
            _add(self._chunks, grounding.get("groundingChunks"))
            _add(self._supports, grounding.get("groundingSupports"))
        if "citationMetadata" in candidate:
            recited = as_object(candidate["citationMetadata"])
            _add(self._recited, recited.get("citationSources") or recited.get("citations"))

    def citations(self) -> Iterator[Cited]:
        """Yield the sources of each passage, and then those that support no passage in particular."""
        sources = dict(enumerate(map(_source_of, self._chunks)))
        unused = sources.copy()
        for support in self._supports:
            supported = _passage_of(as_object(support.get("segment")), self._offset)
            for index in as_list(support.get("groundingChunkIndices")):
                if isinstance(index, int) and index in sources:
                    unused.pop(index, None)
                    yield Cited(sources[index], supported)
        for recited in self._recited:
            found = source(url=recited.get("uri"), title=recited.get("title"))
            yield Cited(found, _passage_of(recited, self._offset))
        yield from map(Cited, unused.values())


def _add(known: list[JSON], given: object) -> None:
    """Add an event's items, which may start with all the earlier ones again."""
    items = [as_object(item) for item in as_list(given)]
    repeats = items[: len(known)] == known
    known += items[len(known) :] if repeats else items


def _source_of(chunk: JSON) -> Citation:
    kinds = objects_in(list(chunk.values()))  # One of `web`, `retrievedContext`, `maps` and `image`.
    fields = kinds[0] if kinds else {}
    return source(
        url=fields.get("uri") or fields.get("sourceUri"),
        title=fields.get("title"),
        source_id=fields.get("documentName") or fields.get("placeId"),
        quote=fields.get("text"),
        page=fields.get("pageNumber"),
    )


def _passage_of(segment: JSON, offset: int) -> Passage | None:
    start = segment.get("startIndex") or 0  # A zero is left out.
    return passage(start, segment.get("endIndex"), offset=offset, text=segment.get("text"), in_bytes=True)
