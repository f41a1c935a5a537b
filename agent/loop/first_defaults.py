"""Keeps what default factories made the first time for a call, since that is what a reviewer is shown.

A factory's own output is stored as a note, and is used in place of whatever the factory makes later. Nothing here makes
a call safe to run: a value that is not kept changes the resolved call, which is then asked about again.
"""

import json
from typing import Any

from toolcall._internal.json import JSON
from toolcall.tools.resolved import for_comparison, to_plain
from toolcall.tools.schema.factories import Generated

from ..hooks.scope import RunHandle
from ..threads.events import NoteWritten
from ..threads.values import ValueCodec, declared_classes

_NOTE_OWNER = "defaults"


class FirstDefaults:
    """The generated defaults of one call to one tool.

    Args:
        part: Which part of the call this is, if a wrapper makes it in parts. Each needs a reference of its own.
        args: The call's arguments as they are now, perhaps after an edit or a wrapper's change.

    Attributes:
        used: The field and the value, as text, of each default that `choose` has kept.
    """

    def __init__(self, run: RunHandle, call_id: str, tool_name: str, part: int, args: JSON) -> None:
        self._log = run.log
        self._call = (call_id, tool_name, part)
        self._args = args
        self._layout: str | None = None
        self.used: set[str] = set()

    def choose(self, generated: Generated) -> Any:
        """Return the value that was first made in this place. One that cannot be stored is returned as it is."""
        codec = ValueCodec(declared_classes([type(generated.value)]), lenient=False)
        try:
            fresh = json.dumps(codec.write(generated.value))
        except (TypeError, ValueError):
            return generated.value

        first = self._first(self._key(generated), fresh)
        self.used.add(json.dumps([generated.field, first]))
        if first == fresh:
            return generated.value  # A mutable default is meant to be that very object.
        return codec.read(json.loads(first))

    def _key(self, generated: Generated) -> str:
        # A nested value is found by its position, which holds only while the items around it stay the same.
        layout = None if generated.field.is_top_level else self._digest_of_layout()
        # A deploy may change a field's type, and Pydantic does not validate a default.
        type_name = type(generated.value).__name__
        return json.dumps([*self._call, *generated.field, generated.position, layout, type_name])

    def _digest_of_layout(self) -> str:
        if self._layout is None:
            plain = to_plain(self._args, for_comparison)
            containers = {name: _layout_of(value) for name, value in plain.items() if isinstance(value, dict | list)}
            self._layout = self._log.state.derive("defaults", json.dumps(sorted(containers.items())))
        return self._layout

    def _first(self, key: str, fresh: str) -> str:
        """Return the text that is stored under `key`, which is `fresh` if there was none."""
        with self._log.lock:
            stored: str | None = self._log.state.notes["run"].get(_NOTE_OWNER, {}).get(key)
            if stored is None:
                self._log.record(NoteWritten(_NOTE_OWNER, "run", key, fresh))
        return stored or fresh


def _layout_of(value: Any) -> Any:
    """Return what tells nested objects apart: an object's keys in their order, and the whole of a list."""
    if isinstance(value, dict):
        return {key: _layout_of(item) for key, item in value.items()}
    return value if isinstance(value, list) else None
