"""Anthropic's and Bedrock's citations, each of which supports a whole text block."""

from collections.abc import Iterable, Iterator

from toolcall._internal.json import JSON
from toolcall.wire import Part
from toolcall.wire.citations import Cited, Passage

from .fields import as_object, named_source, objects_in


def anthropic_citations(parts: Iterable[Part]) -> Iterator[Cited]:
    """Yield the citations that a reply's text blocks hold."""
    for part in parts:
        if part.kind != "text" or not part.native:
            continue
        for citation in objects_in(part.native.get("citations")):
            cited = named_source(
                citation.get("url") or citation.get("source") or citation.get("file_id"),
                citation.get("document_index", citation.get("search_result_index")),
                title=citation.get("title") or citation.get("document_title"),
                quote=citation.get("cited_text"),
                page=citation.get("start_page_number"),
            )
            yield Cited(cited, Passage(part=part))


def bedrock_citations(citations: object, part: Part) -> Iterator[Cited]:
    """Yield the citations of one text block."""
    for citation in objects_in(citations):
        location = as_object(citation.get("location"))
        place: JSON = as_object(next(iter(location.values()), None))  # A union, whose one key is its kind.
        quotes = [piece.get("text") for piece in objects_in(citation.get("sourceContent"))]
        cited = named_source(
            place.get("url") or citation.get("source"),
            place.get("documentIndex", place.get("searchResultIndex")),
            title=citation.get("title"),
            quote="".join(quote for quote in quotes if isinstance(quote, str)),
            page=place.get("start") if "documentPage" in location else None,
        )
        yield Cited(cited, Passage(part=part))
