"""The fixture file: versioned JSON that holds requests and replies as the provider's wire has them."""

import json
import os
import re
import uuid
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from .._internal.json import JSON
from ..errors import ErrorKind, ProviderError
from ..messages.types import printable
from ..wire import failure
from ..wire.refusals import is_known_refusal
from ..wire.sse import DONE
from .key_order import key_order_of, restore_key_order
from .layout import lay_out

FORMAT = "toolcall-fixture"
VERSION = 1
RECORD_AGAIN = 'pytest --toolcall-record=record, or recording(path, "record")'

_CONFLICT_MARKER = rb"(?m)^(<{7}|>{7}) "
_Milliseconds = Annotated[int, Field(ge=0)]


class FixtureError(Exception):
    """A fixture file cannot be read or written. The message names the file and the cause."""


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Failure(_Record):
    """What ended an exchange from our side of the wire, such as a dropped connection."""

    kind: ErrorKind
    message: str
    retryable: bool


class Exchange(_Record):
    """One request and what came back: a whole `body`, or the `events` of a stream.

    Attributes:
        retry: Which automatic retry of the request this was; 0 for the first attempt.
        status: The HTTP status, unless nothing came back.
        waits_ms: The wait for the status, then for each event, then for any `failure` or for the caller to leave.
        closed_early: The caller left before the reply's end, so the rest is unknown.
    """

    provider: str
    wire: str
    model: str
    stream: bool = False
    retry: int = 0
    request: JSON
    status: Annotated[int, Field(ge=100, le=999)] | None = None
    headers: dict[str, str] = {}
    body: Any = None
    events: list[Any] | None = None
    failure: Failure | None = None
    closed_early: bool = False
    waits_ms: list[_Milliseconds] = []

    @model_validator(mode="after")
    def _has_an_outcome(self) -> Self:
        was_cut_short = self.failure or self.closed_early
        if self.status is None and not was_cut_short:
            raise ValueError("it needs a status or a failure")
        return self

    def known_refusal(self) -> ProviderError | None:
        """Return the provider's error, if it has a wording that a model learns from."""
        if self.status is None or self.status < 400:
            return None
        error = failure(self.body, self.status)
        return error if is_known_refusal(error) else None


class Fixture(_Record):
    """The exchanges of one recording, in the order of their requests. `note` says how the file was made."""

    note: str = ""
    exchanges: list[Exchange]


def load(path: str | os.PathLike[str]) -> Fixture:
    """Read a fixture file. Raises `FixtureError`."""
    try:
        return _parse(Path(path).read_bytes())
    except FileNotFoundError:
        problem = f"does not exist. Record it with {RECORD_AGAIN}"
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"]))
        problem = _damaged_at(location, first["msg"])
    except ValueError as error:
        problem = str(error)
    raise FixtureError(printable(f"The fixture {os.fspath(path)} {problem}."))


def save(path: str | os.PathLike[str], fixture: Fixture) -> None:
    """Write a fixture file, whole or not at all. It is written as it is: `recording` is what removes secrets."""
    exchanges = [_exchange_to_json(exchange) for exchange in fixture.exchanges]
    document = {"format": FORMAT, "version": VERSION, "note": fixture.note, "exchanges": exchanges}
    text = lay_out(document) + "\n"
    data = text.encode(errors="backslashreplace")  # Half a surrogate pair becomes an escape.
    target = Path(path).resolve()
    try:
        _write_atomically(target, data)
    except OSError as error:
        raise FixtureError(f"The fixture {os.fspath(path)} cannot be written: {error.strerror}.") from error


def _exchange_to_json(exchange: Exchange) -> JSON:
    """Return the fields to write, without those that have their defaults."""
    fields = {name: value for name, value in exchange if value != Exchange.model_fields[name].default}
    if exchange.status and exchange.events is None:
        fields["body"] = exchange.body  # Even `null`, which is not the same as a body that was deleted.
    if exchange.failure:
        fields["failure"] = dict(exchange.failure)
    key_order = key_order_of([exchange.body, exchange.events])
    if key_order:
        fields["key_order"] = key_order
    return fields


def _write_atomically(target: Path, data: bytes) -> None:
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _parse(data: bytes) -> Fixture:
    """Return the fixture in a file's bytes. A `ValueError`'s text completes the sentence "The fixture PATH ..."."""
    document = _parse_json(data)
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ValueError(f'is not one of toolcall\'s: it lacks "format": "{FORMAT}"')
    _check_version(document.pop("version", None))

    try:
        for exchange in document["exchanges"]:
            key_order = exchange.pop("key_order", ())
            restore_key_order([exchange.get("body"), exchange.get("events")], key_order)
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f'has no list of well-formed "exchanges". Record it with {RECORD_AGAIN}') from None

    fixture = Fixture.model_validate(document)
    for index, exchange in enumerate(fixture.exchanges):
        problem = _damage_in_reply(exchange)
        if problem:
            raise ValueError(_damaged_at(f"exchanges.{index}", problem))
    return fixture


def _parse_json(data: bytes) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        if re.search(_CONFLICT_MARKER, data):
            raise ValueError(f"has merge conflict markers. Keep one side, or record it with {RECORD_AGAIN}") from None
        raise ValueError(f"is not valid JSON ({error}). Restore it, or record it with {RECORD_AGAIN}") from None


def _check_version(version: object) -> None:
    if version == VERSION:
        return
    is_newer = isinstance(version, int) and version > VERSION
    advice = "Upgrade toolcall" if is_newer else "Restore the file"
    raise ValueError(f"has format version {version!r:.20}, and this toolcall reads version {VERSION}. {advice}")


def _damage_in_reply(exchange: Exchange) -> str | None:
    """Return what an edit has broken that would otherwise replay as the provider's failure."""
    if exchange.events is None:
        succeeded = exchange.status and exchange.status < 300
        if succeeded and "body" not in exchange.model_fields_set:
            return 'it has neither "body" nor "events"'
        return None
    if exchange.body is not None:
        return 'it has both "body" and "events"'
    if any(isinstance(event, str) and event != DONE for event in exchange.events):
        return f'each of its "events" must be an object, or "{DONE}"'
    return None


def _damaged_at(location: str, problem: str) -> str:
    return f"is damaged at {location}: {problem}. Record it with {RECORD_AGAIN}"
