"""A span: its place in the tree, its attributes, and its start and end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .._internal.forks import ForkSafeLock
from .._internal.json import JSON
from .console import SpanTree, print_tree
from .export import Destination, destination

__all__ = ["Destination", "Span", "destination"]

_USAGE_KEYS = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")

_current_span: ContextVar["Span | None"] = ContextVar("toolcall_span", default=None)
# Guards which spans are open, and the usage that parallel children add to them.
_lock = ForkSafeLock()


class Span:
    """One piece of work. It is the parent of whatever starts while it is `active()`.

    Attributes:
        operation: `chat`, `execute_tool` or `invoke_agent`.
        attributes: What is exported with the span. Those that are `None` are left out.
        started: When it started, in nanoseconds since the epoch.
        ended: When it ended, or 0.
    """

    def __init__(self, to: Destination, operation: str, subject: str | None, attributes: JSON) -> None:
        name = f"{operation} {subject or ''}".rstrip()
        self.name = _encodable(name)
        self.operation = operation
        self.attributes: JSON = {"gen_ai.operation.name": operation, **attributes}
        self.parent = _current_span.get()
        self.started = time.time_ns()
        self.ended = 0

        self._is_open = True
        self._console = to.console
        self._children: list[Span] = []
        if to.console and self.parent is not None:
            self.parent._children.append(self)

        self._otel_span: Any = None
        if to.tracer:
            self._otel_span = self._start_otel_span(to.tracer)

    @property
    def recorded(self) -> bool:
        """Whether anything will see this span. A sampler may have dropped it."""
        if self._console:
            return True
        return self._otel_span is not None and self._otel_span.is_recording()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the current span. Never yield from a generator in here, or it becomes the reader's span too."""
        token = _current_span.set(self)
        try:
            if self._otel_span is None:
                yield
            else:
                from opentelemetry.trace import use_span

                with use_span(self._otel_span, record_exception=False, set_status_on_exception=False):
                    yield
        finally:
            _current_span.reset(token)

    def count_usage(self) -> None:
        """Add this span's tokens to those of the agent runs around it."""
        ancestor = self.parent
        with _lock:
            # A model that calls another model reports the same tokens itself, so they stop there.
            while ancestor is not None and ancestor.operation != "chat":
                if ancestor._is_open and ancestor.operation == "invoke_agent":
                    for key in _USAGE_KEYS:
                        so_far = ancestor.attributes.get(key, 0)
                        ancestor.attributes[key] = so_far + self.attributes[key]
                ancestor = ancestor.parent

    def close(self) -> None:
        """End the span and export it."""
        with _lock:
            self._is_open = False
            self.ended = self.ended or time.time_ns()
            is_root = self.parent is None or not self.parent._is_open
        if self._otel_span is not None:
            self._end_otel_span()
        if self._console and is_root:
            print_tree(self._tree())

    def _start_otel_span(self, tracer: Any) -> Any:
        from opentelemetry.trace import SpanKind

        kind = SpanKind.CLIENT if self.operation == "chat" else SpanKind.INTERNAL
        attributes = self._exported_attributes()
        return tracer.start_span(self.name, kind=kind, attributes=attributes, start_time=self.started)

    def _end_otel_span(self) -> None:
        from opentelemetry.trace import StatusCode

        attributes = self._exported_attributes()
        self._otel_span.set_attributes(attributes)
        if "error.type" in attributes:
            self._otel_span.set_status(StatusCode.ERROR, attributes.get("toolcall.error.message"))
        self._otel_span.end(self.ended)

    def _exported_attributes(self) -> JSON:
        exported = {}
        for key, value in self.attributes.items():
            if isinstance(value, str):
                exported[key] = _encodable(value)
            elif value is not None:
                exported[key] = value
        return exported

    def _tree(self) -> SpanTree:
        milliseconds = None
        if not self._is_open:
            milliseconds = (self.ended - self.started) / 1e6
        # The list is copied because a child that is still running may add to it.
        children = [child._tree() for child in self._children.copy()]
        return SpanTree(self.name, milliseconds, self._exported_attributes(), children)


def _encodable(text: str) -> str:
    """Escape any half of a surrogate pair, which would lose the whole batch that it is exported in."""
    return text.encode(errors="backslashreplace").decode()
