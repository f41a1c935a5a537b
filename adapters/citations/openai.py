"""The citations of both of OpenAI's wires, and of the hosts that speak them."""

from collections.abc import Iterator

from toolcall._internal.json import JSON
from toolcall.messages import Citation
from toolcall.wire import Part
from toolcall.wire.citations import Cited, Passage

from .fields import as_list, as_object, objects_in, passage, source

# Where Perplexity, xAI and Z.ai list the sources of a whole reply.
SOURCE_LISTS = ("citations", "search_results", "web_search")
# What Chat Completions nests an annotation's fields under. The last two are Groq's.
_NESTED_KINDS = ("url_citation", "document_citation", "function_citation")


def responses_citations(annotations: object, part: Part, offset: int) -> Iterator[Cited]:
    """Yield the citations of the piece of a message that starts at `offset` in `part`."""
    for annotation in objects_in(annotations):
        yield _annotation(annotation, part, offset)


class ChatSources:
    """The sources of one reply on Chat Completions."""

    def __init__(self) -> None:
        self._cited: list[Cited] = []
        self._lists: JSON = {}
        self._searched: dict[str, Citation] = {}
        self._measured_pieces = 0
        self._text_length = 0

    def read_lists(self, body: JSON) -> None:
        """Keep the lists of a reply or a chunk. A stream may send them again with every chunk."""
        for key in SOURCE_LISTS:
            if body.get(key):
                self._lists[key] = body[key]

    def read_message(self, message: JSON) -> None:
        """Keep the annotations of a message or a delta, and the results of the searches that Groq ran for it."""
        for annotation in objects_in(message.get("annotations")):
            nested = [annotation[kind] for kind in _NESTED_KINDS if annotation.get(kind)]
            fields = as_object(nested[0]) if nested else annotation
            self._cited.append(_annotation(fields))
        for executed in objects_in(message.get("executed_tools")):
            results = as_object(executed.get("search_results")).get("results")
            for found in map(_search_result, objects_in(results)):
                self._searched.setdefault(found.get("url", ""), found)

    def read_reference(self, chunk: JSON, text: Part | None) -> None:
        """Keep one of Mistral's references, which marks the point that `text` has reached."""
        if text is not None:
            self._text_length += sum(map(len, text.pieces[self._measured_pieces :]))
            self._measured_pieces = len(text.pieces)
        point = Passage(self._text_length, self._text_length)
        for reference_id in as_list(chunk.get("reference_ids")):
            self._cited.append(Cited(source(source_id=reference_id), point))
        if chunk["type"] == "tool_reference":
            found = source(url=chunk.get("url"), title=chunk.get("title"), quote=chunk.get("description"))
            self._cited.append(Cited(found, point))

    def citations(self) -> Iterator[Cited]:
        """Yield the listed sources, in the order that marks such as `[1]` count them, and then the others."""
        results = [
            *objects_in(self._lists.get("search_results")),
            *objects_in(self._lists.get("web_search")),
        ]
        described = [_search_result(result) for result in results]
        by_url = {found.get("url"): found for found in described}
        urls = [url for url in as_list(self._lists.get("citations")) if isinstance(url, str)]
        listed = [by_url.get(url) or source(url=url) for url in urls]
        yield from map(Cited, listed or described)
        yield from self._cited
        yield from map(Cited, self._searched.values())


def _annotation(fields: JSON, part: Part | None = None, offset: int = 0) -> Cited:
    cited = source(
        url=fields.get("url"),
        title=fields.get("title") or fields.get("filename"),
        source_id=fields.get("file_id") or fields.get("document_id") or fields.get("tool_call_id"),
        quote=fields.get("content"),
    )
    point = fields.get("index")
    start = fields.get("start_index", point)
    end = fields.get("end_index", point)
    if not end:  # Gateways write two zeros when they do not know the passage.
        return Cited(cited)
    return Cited(cited, passage(start, end, part, offset=offset))


def _search_result(result: JSON) -> Citation:
    return source(
        url=result.get("url") or result.get("link"),
        title=result.get("title"),
        source_id=result.get("refer"),
        quote=result.get("snippet") or result.get("content"),
    )
