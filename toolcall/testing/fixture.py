"""The fixture file: versioned JSON that holds requests and replies as the provider's wire has them."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from .._internal.json import JSON
from ..errors import ErrorKind
from ..messages.types import printable
from ..wire.sse import DONE

FORMAT, VERSION = "toolcall-fixture", 1
RECORD_AGAIN = 'pytest --toolcall-record=record, or recording(path, "record")'

_WIDTH = 110
_ARGUMENT_FIELDS = ("input", "args", "arguments")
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
        if self.status is None and not (self.failure or self.closed_early):
            raise ValueError("it needs a status or a failure")
        return self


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
        problem = f"is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}. Record it with {RECORD_AGAIN}"
    except ValueError as error:
        problem = str(error)
    raise FixtureError(printable(f"The fixture {os.fspath(path)} {problem}."))


def save(path: str | os.PathLike[str], fixture: Fixture) -> None:
    """Write a fixture file, whole or not at all. It is written as it is: `recording` is what removes secrets."""
    exchanges = []
    for exchange in fixture.exchanges:
        fields = {name: value for name, value in exchange if value != Exchange.model_fields[name].default}
        if exchange.status and exchange.events is None:
            fields["body"] = exchange.body  # Even `null`, which is not the same as a body that was deleted.
        if exchange.failure:
            fields["failure"] = dict(exchange.failure)
        if order := [list(arguments) for arguments in _argument_objects([exchange.body, exchange.events])]:
            fields["key_order"] = order
        exchanges.append(fields)
    document = {"format": FORMAT, "version": VERSION, "note": fixture.note, "exchanges": exchanges}
    data = (_laid_out(document) + "\n").encode(errors="backslashreplace")  # Half a surrogate pair becomes an escape.
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FixtureError(f"The fixture {os.fspath(path)} cannot be written: {error.strerror}.") from error


def _parse(data: bytes) -> Fixture:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        if re.search(rb"^(<{7}|>{7}) ", data, re.MULTILINE):
            raise ValueError(f"has merge conflict markers. Keep one side, or record it with {RECORD_AGAIN}") from None
        raise ValueError(f"is not valid JSON ({error}). Restore it, or record it with {RECORD_AGAIN}") from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ValueError(f'is not one of toolcall\'s: it lacks "format": "{FORMAT}"')
    version = document.pop("version", None)
    if version != VERSION:
        advice = "Upgrade toolcall" if isinstance(version, int) and version > VERSION else "Restore the file"
        raise ValueError(f"has format version {version!r:.20}, and this toolcall reads version {VERSION}. {advice}")
    try:
        for exchange in document["exchanges"]:
            _restore_order(exchange, exchange.pop("key_order", ()))
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f'has no list of well-formed "exchanges". Record it with {RECORD_AGAIN}') from None
    fixture = Fixture.model_validate(document)
    for number, each in enumerate(fixture.exchanges):
        if problem := _damage(each):
            raise ValueError(f"is damaged at exchanges.{number}: {problem}. Record it with {RECORD_AGAIN}")
    return fixture


def _damage(exchange: Exchange) -> str | None:
    """What an edit has broken that would otherwise replay as the provider's failure."""
    if exchange.events is None:
        lacks_body = exchange.status and exchange.status < 300 and "body" not in exchange.model_fields_set
        return 'it has neither "body" nor "events"' if lacks_body else None
    if exchange.body is not None:
        return 'it has both "body" and "events"'
    if any(isinstance(event, str) and event != DONE for event in exchange.events):
        return f'each of its "events" must be an object, or "{DONE}"'
    return None


def _restore_order(exchange: JSON, key_order: list[list[str]]) -> None:
    """Undo an editor's sorting of keys: the order of a call's arguments reaches tools, and so the next request."""
    objects = list(_argument_objects([exchange.get("body"), exchange.get("events")]))
    for arguments, keys in zip(objects, key_order, strict=False):
        if sorted(keys) == sorted(arguments):
            arguments.update({key: arguments.pop(key) for key in keys})


def _argument_objects(value: Any, inside: bool = False) -> Iterator[JSON]:
    """The objects in a reply's parsed arguments that have an order to lose, in a sequence that does not rest on it."""
    if isinstance(value, list):
        for item in value:
            yield from _argument_objects(item, inside)
    elif isinstance(value, dict):
        if inside and len(value) > 1:
            yield value
        for key in sorted(value):
            yield from _argument_objects(value[key], inside or key in _ARGUMENT_FIELDS)


def _laid_out(value: Any, depth: int = 0, name: str = "") -> str:
    """Indented JSON, with each event and each short value on one line."""
    line, indent = json.dumps(value, ensure_ascii=False), "  " * depth
    if not isinstance(value, dict | list) or not value or name == "waits_ms" or len(indent + name + line) <= _WIDTH:
        return line
    if isinstance(value, dict):
        items = [f"{json.dumps(k, ensure_ascii=False)}: {_laid_out(v, depth + 1, k)}" for k, v in value.items()]
    elif name == "events":
        items = [json.dumps(event, ensure_ascii=False) for event in value]
    else:
        items = [_laid_out(item, depth + 1) for item in value]
    return f"{line[0]}\n" + ",\n".join(f"{indent}  {item}" for item in items) + f"\n{indent}{line[-1]}"
