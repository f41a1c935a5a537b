"""Reads a server's list of tools."""

from typing import Any

from pydantic import BaseModel, ValidationError

from .._internal.json import JSON
from .sdk import Client, ConnectionClosedError, ListToolsResult, MCPError, validate_server_result

_MAX_PAGES = 1000


def to_protocol_json(model: BaseModel) -> JSON:
    """Return one of the SDK's objects with the protocol's own field names."""
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def list_tools(client: Client) -> list[JSON]:
    """Return the tools on every page. Raises `ValueError` if the pages never end."""
    if client.server_capabilities.tools is None:
        return []

    pages = [await client.list_tools()]
    seen_cursors: set[str] = set()
    while (cursor := pages[-1].next_cursor) is not None:
        if cursor in seen_cursors or len(pages) >= _MAX_PAGES:
            raise ValueError(f"its list of tools has not ended after {len(pages)} pages")

        if cursor:
            seen_cursors.add(cursor)
            page = await client.list_tools(cursor=cursor)
        elif (found := await _page_after_empty_cursor(client, pages)) is not None:
            page = found
        else:
            break
        pages.append(page)
    return [to_protocol_json(tool) for page in pages for tool in page.tools]


async def _page_after_empty_cursor(client: Client, earlier: list[ListToolsResult]) -> ListToolsResult | None:
    """Return the next page, or `None` if there is none.

    In the protocol an empty cursor is like any other, but some servers end their list with one. Asked for that page,
    they refuse, or send one that they have sent before.
    """
    try:
        page = await client.list_tools(cursor="")
    except ConnectionClosedError:
        raise
    except MCPError:
        return None

    if any(_outline(page) == _outline(other) for other in earlier):
        return None
    return page


def _outline(page: ListToolsResult) -> set[str] | str | None:
    """Return what tells a page from the others: the names on it, or if it is empty, where it leads."""
    return {tool.name for tool in page.tools} or page.next_cursor


class MalformedToolFilter:
    """SDK middleware that takes malformed entries off a page of tools. The SDK would refuse the whole page for one.

    Attributes:
        removed: What was wrong with each such entry, by its name.
    """

    def __init__(self) -> None:
        self.removed: dict[str, str] = {}

    async def __call__(self, message: Any, send: Any) -> Any:
        """Send a request, and filter its result if that is a page of tools."""
        page = await send(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page

        def validate_page_of(entries: list[Any]) -> None:
            validate_server_result(message.method, message.context.protocol_version, {**page, "tools": entries})

        validate_page_of([])  # A fault in the page itself must not be blamed on every entry.
        valid_entries = []
        for entry in page["tools"]:
            try:
                validate_page_of([entry])
            except ValidationError as error:
                self.removed[_entry_name(entry)] = _first_fault(error)
            else:
                valid_entries.append(entry)
        return {**page, "tools": valid_entries}


def _entry_name(entry: object) -> str:
    if isinstance(entry, dict):
        return str(entry.get("name"))
    return str(entry)


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    location = fault["loc"][2:]  # It starts with "tools" and the entry's index.
    field = ".".join(map(str, location))
    return f"{field}: {fault['msg']}"
