"""Cohere's citations of documents and tool results."""

from collections.abc import Iterator

from toolcall.wire.citations import Cited

from .fields import as_object, objects_in, passage, source


def cohere_citations(citations: object) -> Iterator[Cited]:
    """Yield a citation for each source of each passage. A passage of the thinking or the plan is not in the text."""
    for citation in objects_in(citations):
        supported = None
        if citation.get("type") in (None, "TEXT_CONTENT"):
            supported = passage(citation.get("start"), citation.get("end"), text=citation.get("text"))
        for given in objects_in(citation.get("sources")):
            fields = as_object(given.get("document") or given.get("tool_output"))
            cited = source(
                url=fields.get("url"),
                title=fields.get("title"),
                source_id=given.get("id"),
                quote=fields.get("snippet") or fields.get("text") or fields.get("content"),
            )
            yield Cited(cited, supported)
