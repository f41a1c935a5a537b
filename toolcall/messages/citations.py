"""The one form of every provider's citations."""

from typing import TypedDict

# The key in a reply's `response_metadata`.
CITATIONS = "citations"


class Citation(TypedDict, total=False):
    """One source of one passage of a reply. A key is there only if the provider gave it.

    Attributes:
        start: Where the passage starts in the reply's `text`, in characters.
        end: Where it ends, as in a slice. It equals `start` if the provider marks only a point.
        url: The source's address.
        title: Its title, or a file's name.
        source_id: The provider's id for a file, document or tool result, or else its index in the request.
        quote: Words from the source.
        page: The page of the source on which the quote starts, counted from 1.
    """

    start: int
    end: int
    url: str
    title: str
    source_id: str
    quote: str
    page: int
