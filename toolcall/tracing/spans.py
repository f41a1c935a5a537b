"""A span, and where spans go: an app's OpenTelemetry provider, an OTLP collector, or the console."""

import atexit
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

from .._internal.json import JSON
from ..messages.types import printable

USAGE = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
_SHOWN = {
    "gen_ai.usage.input_tokens": "{} in",
    "gen_ai.usage.output_tokens": "{} out",
    "toolcall.outcome": "{}",
    "error.type": "ERROR {}",
}
_SHOWN_BELOW = {
    "gen_ai.tool.call.arguments": "arguments",
    "gen_ai.tool.call.result": "result",
    "gen_ai.output.messages": "reply",
    "toolcall.error.message": "error",
}

_current: ContextVar["Span | None"] = ContextVar("toolcall_span", default=None)
_lock = threading.RLock()
_collectors: list["_Collector"] = []


class Destination(NamedTuple):
    """An OpenTelemetry tracer, the console, or both."""

    tracer: Any
    console: bool


def destination() -> Destination | None:
    """Where spans go now, if anywhere. Only `otlp` imports OpenTelemetry: an app with a provider has done so."""
    mode = os.environ.get("TOOLCALL_TRACING", "")
    provider = getattr(sys.modules.get("opentelemetry.trace"), "get_tracer_provider", None)
    if not mode and provider is None:
        return None
    return _destination(mode, provider and provider())


@cache
def _destination(given: str, provider: Any) -> Destination | None:
    mode, tracer = given.strip().lower(), None
    if mode in ("off", "0", "false"):
        return None
    if provider is not None and type(provider).__name__ not in ("ProxyTracerProvider", "NoOpTracerProvider"):
        tracer = provider.get_tracer("toolcall")
    elif mode == "otlp":
        with _lock:
            tracer = _collector_tracer()
    if mode not in ("", "otlp", "console"):
        _warn(f"TOOLCALL_TRACING={given!r} is ignored. Set it to otlp, console or off.")
    return Destination(tracer, mode == "console") if tracer or mode == "console" else None


@cache
def _collector_tracer() -> Any:
    try:
        _collectors.append(_Collector())
        return _collectors[-1].provider.get_tracer("toolcall")
    except ImportError as error:
        advice = "In a checkout of toolcall, run: pip install '.[otel]'"
        _warn(f"Nothing is traced: TOOLCALL_TRACING=otlp needs the 'otel' extra ({error}). {advice}")
    except Exception as error:
        _warn(f"Nothing is traced: check the OTEL_* variables. {error}")
    return None


def _warn(text: str) -> None:
    logging.getLogger("toolcall.tracing").warning(printable(text))  # A run must not fail because it cannot be traced.


class _Collector:
    """A provider of our own, which is never made the global one."""

    def __init__(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        protocol = os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL") or "http"
        if not protocol.strip().startswith("http"):
            raise ValueError(f"The protocol is http/protobuf. For {protocol}, install a tracer provider of your own.")
        self.provider = TracerProvider(shutdown_on_exit=False)  # Its own hook would wait 30 seconds for a collector.
        self.provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start)
        atexit.register(flush)

    def _start(self) -> None:
        # The SDK's flush ignores its timeout, so it runs on a thread; and none can be started at exit.
        self.requests: SimpleQueue[threading.Event] = SimpleQueue()
        threading.Thread(target=self._serve, name="toolcall-tracing", daemon=True).start()

    def _serve(self) -> None:
        while done := self.requests.get():
            self.provider.force_flush()
            done.set()


def flush(timeout: float = 2.0) -> bool:
    """Send the spans that `TOOLCALL_TRACING=otlp` has queued. Gives `False` if that takes over `timeout` seconds.

    It is called at exit. Call it yourself where a process is frozen or ends abruptly, as a serverless function does.
    """
    if not _collectors:
        return True
    _collectors[-1].requests.put(done := threading.Event())
    return done.wait(timeout)


class Span:
    """One piece of work. It is the parent of whatever starts while it is `active()`."""

    def __init__(self, to: Destination, operation: str, subject: str | None, attributes: JSON) -> None:
        self.name = _encodable(f"{operation} {subject or ''}".rstrip())
        self.attributes: JSON = {"gen_ai.operation.name": operation, **attributes}
        self.parent, self.started, self.ended = _current.get(), time.time_ns(), 0
        self._console, self._open, self._otel = to.console, True, None
        self._children: list[Span] = []
        if to.console and self.parent:
            self.parent._children.append(self)
        if to.tracer:
            from opentelemetry.trace import SpanKind

            kind = SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL
            self._otel = to.tracer.start_span(self.name, kind=kind, attributes=self._clean(), start_time=self.started)

    @property
    def recorded(self) -> bool:
        """Whether anything will see it. A sampler may have dropped it."""
        return self._console or (self._otel is not None and self._otel.is_recording())

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make it the current span. Never yield from a generator in here, or it becomes the reader's."""
        token = _current.set(self)
        try:
            if self._otel is None:
                yield
            else:
                from opentelemetry.trace import use_span

                with use_span(self._otel, record_exception=False, set_status_on_exception=False):
                    yield
        finally:
            _current.reset(token)

    def count_usage(self) -> None:
        """Add its tokens to those of the agent runs around it."""
        span = self.parent
        with _lock:
            # A model that calls another reports the same tokens itself.
            while span and span.attributes["gen_ai.operation.name"] != "chat":
                if span._open and span.attributes["gen_ai.operation.name"] == "invoke_agent":
                    span.attributes |= {key: span.attributes.get(key, 0) + self.attributes[key] for key in USAGE}
                span = span.parent

    def close(self) -> None:
        """Send it on its way."""
        with _lock:
            self._open, self.ended = False, self.ended or time.time_ns()
            is_root = self.parent is None or not self.parent._open
        if self._otel is not None:
            from opentelemetry.trace import StatusCode

            self._otel.set_attributes(attributes := self._clean())
            if "error.type" in attributes:
                self._otel.set_status(StatusCode.ERROR, attributes.get("toolcall.error.message"))
            self._otel.end(self.ended)
        if self._console and is_root:
            with suppress(OSError, ValueError, AttributeError):  # It may be closed, or absent.
                sys.stderr.write("".join(f"{_one_line(line)}\n" for line in self._lines("", "")))

    def _clean(self) -> JSON:
        return {key: _encodable(value) for key, value in self.attributes.items() if value is not None}

    def _lines(self, branch: str, indent: str) -> Iterator[str]:
        known, children = self._clean(), self._children.copy()
        took = "unfinished" if self._open else f"{(self.ended - self.started) / 1e6:,.0f} ms"
        notes = [form.format(known[key]) for key, form in _SHOWN.items() if key in known]
        yield f"{branch}{self.name}  {', '.join([took, *notes])}"
        for key, label in _SHOWN_BELOW.items():
            if key in known:
                yield f"{indent}{'│' if children else ' '}  {label}: {known[key]:.300}"
        for child in children:
            last = child is children[-1]
            yield from child._lines(indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  "))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _encodable(value: Any) -> Any:
    """Half of a surrogate pair would lose the whole batch that it is exported in."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
