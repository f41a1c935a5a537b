"""Reading a request's body in stages, so that a caller who is refused has cost little."""

from codecs import BOM_UTF8
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import SchemaValidator
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from toolcall.tools.schema.core_schemas import failing_fast

Model = TypeVar("Model", bound=BaseModel)


class Addressed(BaseModel, alias_generator=to_camel, validate_by_name=True):
    """All that is read of a body before its sender is authorized."""

    thread_id: str


async def read_body(request: Request, max_bytes: int, max_values: int) -> bytes:
    """Return the body of a request, unparsed, if it is within the limits. Raises `HTTPException`."""
    # A page on another site can post a form or plain text with the user's cookies, but not JSON.
    content_type = request.headers.get("content-type", "")
    media_type = content_type.partition(";")[0].strip()
    if media_type.lower() != "application/json":
        raise HTTPException(415, "Send the request as Content-Type: application/json.")

    received = bytearray()
    try:
        async for piece in request.stream():
            if len(received) + len(piece) > max_bytes:
                raise HTTPException(413, f"The request is longer than {max_bytes:,} bytes.")
            received += piece
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut off.") from None

    body = bytes(received).removeprefix(BOM_UTF8)
    if has_more_values(body, max_values):
        raise HTTPException(413, f"The request holds more than {max_values:,} JSON values. Send less of the history.")
    return body


def has_more_values(body: bytes, limit: int) -> bool:
    """Return whether a JSON text holds more than `limit` values, at all levels, without building any of them."""
    if len(body) <= limit:
        return False
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value has at most two texts, itself and its key. This bounds the pieces of the split.
    if unescaped.count(b'"') > 4 * limit:
        return True

    between_texts = unescaped.split(b'"')[::2]
    outline = b'"'.join(between_texts).translate(None, b" \t\r\n")
    containers = outline.count(b"[") + outline.count(b"{")
    empty_containers = outline.count(b"[]") + outline.count(b"{}")
    # Each value but the outermost follows a comma, or is the first in its container.
    return 1 + outline.count(b",") + containers - empty_containers > limit


def thread_id_in(body: bytes) -> str:
    """Return the thread that a body names, and validate nothing else. Raises `HTTPException`."""
    return parse(Addressed, body).thread_id


def parse(model: type[Model], body: bytes) -> Model:
    """Validate a body, as far as its first fault. Raises `HTTPException`."""
    try:
        parsed: Model = _validator(model).validate_json(body)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        where = ".".join(map(str, problem["loc"])) or "the body"
        status = 400 if problem["type"] == "json_invalid" else 422
        raise HTTPException(status, f"The request is not valid. At {where:.100}: {problem['msg']:.300}") from None
    return parsed


@cache
def _validator(model: type[BaseModel]) -> SchemaValidator:
    return failing_fast(model.__pydantic_core_schema__)
