"""Whether a value fits a subschema, worked out once for each pair.

Without that, a recursive schema that reaches a value in two ways would cost two to the power of the value's depth.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from ..._internal.json import JSON
from .budget import with_stack_room
from .instances import Instances


class Verdicts:
    """What is known of one value and its parts. Inside `with`, the validator's keywords use it.

    Attributes:
        root: The whole schema.
        is_probing: Only a verdict is wanted, so that any error will do.
        explained: The ids of each subschema and value whose errors have been reported.
    """

    def __init__(self, root: JSON) -> None:
        self.root = root
        self.instances = Instances()
        self.is_probing = False
        self.explained: set[tuple[int, int]] = set()
        # The value is kept with its verdict, so that its id is not used again.
        self._known: dict[tuple[int, int], tuple[object, bool]] = {}
        self._options: dict[int, set[Hashable]] = {}

    def __enter__(self) -> None:
        self._token = current_verdicts.set(self)

    def __exit__(self, *exception: object) -> None:
        current_verdicts.reset(self._token)

    def fits(self, validator: Any, value: object, schema: object) -> bool:
        """Return whether `value` is valid under `schema`."""
        key = (id(schema), id(value))
        if key not in self._known:
            with self.probing():
                first_error = with_stack_room(partial(next, validator.descend(value, schema), None))
            self._known[key] = (value, first_error is None)
        return self._known[key][1]

    def is_among(self, value: object, options: list[Any]) -> bool:
        """Return whether `value` is one of the `options` of an `enum`."""
        if id(options) not in self._options:
            self._options[id(options)] = set(map(self.instances.fingerprint, options))
        return self.instances.fingerprint(value) in self._options[id(options)]

    @contextmanager
    def probing(self) -> Iterator[None]:
        """Ask for verdicts, and not for explanations."""
        was_probing = self.is_probing
        self.is_probing = True
        try:
            yield
        finally:
            self.is_probing = was_probing


current_verdicts: ContextVar[Verdicts] = ContextVar("toolcall_verdicts")
