"""Converts a thread's events to and from JSON text."""

import json
from collections.abc import Mapping
from typing import Any

from toolcall import BaseMessage
from toolcall._internal.json import JSON
from toolcall.messages.serialize import TAG, from_json, message_from_json, message_to_json, to_json

from .schema import Reduced
from .values import Classes, ValueCodec, declared_classes, to_plain_data

__all__ = ["Classes", "Codec", "declared_classes"]


class Codec:
    """Writes and reads one thread's events, in order. A message that is already in the log is written as its id.

    Args:
        classes: For each state key, the classes that reading may build.
    """

    def __init__(self, classes: Mapping[str, Classes]) -> None:
        self._classes = classes
        # The JSON of each message by its id: those in the log, and those that only the last `write` has seen.
        self._logged_messages: dict[str | None, JSON] = {}
        self._pending_messages: dict[str | None, JSON] = {}

    def write(self, event: JSON) -> str:
        """Return `event` as text. Raises `TypeError`, naming the key, for a value that would not be read back."""
        self._pending_messages = {}
        written = {key: to_json(value, to_plain_data) for key, value in event.items() if key != "update"}
        if "update" in event:
            written["update"] = {key: self.write_value(key, value) for key, value in event["update"].items()}
        return json.dumps(written, separators=(",", ":"))

    def keep(self) -> None:
        """Note that the event last written is going into the log, so that later events may refer to its messages."""
        self._logged_messages |= self._pending_messages

    def read(self, text: str) -> JSON:
        """Return the event that `write` turned into `text`."""
        written = json.loads(text)
        event = {key: from_json(value) for key, value in written.items() if key != "update"}
        if "update" in written:
            event["update"] = {key: self.read_value(key, value) for key, value in written["update"].items()}
        return event

    def write_value(self, key: str, value: Any) -> Any:
        """Return the value of a state key as JSON values."""
        try:
            if key == "messages":
                return [self._write_message(message) for message in value]
            if isinstance(value, Reduced):
                return {TAG: "reduced", "value": self._value_codec(key).write(value.value)}
            return self._value_codec(key).write(value)
        except Exception as error:  # A model's own serializer may raise anything.
            raise TypeError(f"Cannot store the state key {key!r}: {error}") from error

    def read_value(self, key: str, written: Any) -> Any:
        """Return the value that `write_value` wrote."""
        if key == "messages":
            return [self.read_message(message) for message in written]
        if isinstance(written, dict) and written.get(TAG) == "reduced":
            return Reduced(self._value_codec(key).read(written["value"]))
        return self._value_codec(key).read(written)

    def _value_codec(self, key: str) -> ValueCodec:
        classes = self._classes.get(key, {})
        return ValueCodec(classes, lenient=key == "structured_response")

    def _write_message(self, message: BaseMessage) -> JSON | str | None:
        """Return a message's JSON, or only its id if that JSON is the last that was written for the id."""
        written = message_to_json(message, to_plain_data)
        previous = self._pending_messages.get(message.id) or self._logged_messages.get(message.id)
        if written == previous:
            return message.id
        self._pending_messages[message.id] = written
        return written

    def read_message(self, written: JSON | str) -> BaseMessage:
        """Return a message of the log, which later events may then name by its id."""
        if isinstance(written, str):
            return message_from_json(self._logged_messages[written])
        self._logged_messages[written["id"]] = written
        return message_from_json(written)
