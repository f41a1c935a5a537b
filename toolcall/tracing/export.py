"""Where spans go: an app's OpenTelemetry provider, an OTLP collector, or the console."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

from .._internal.forks import ForkSafeLock, ProcessLocal, delaying_forks, in_forked_child
from ..messages.types import printable

# What OpenTelemetry returns while the app has not installed a provider.
_PLACEHOLDER_PROVIDERS = ("ProxyTracerProvider", "NoOpTracerProvider")

_exporters: list["_OtlpExporter"] = []
_exporters_lock = ForkSafeLock()


class Destination(NamedTuple):
    """An OpenTelemetry tracer, the console, or both."""

    tracer: Any
    console: bool


def destination() -> Destination | None:
    """Return where spans go now, or `None` if tracing is off."""
    setting = os.environ.get("TOOLCALL_TRACING", "")
    # OpenTelemetry is slow to import, and an app that has a provider has imported it already.
    api = sys.modules.get("opentelemetry.trace")
    get_provider = getattr(api, "get_tracer_provider", None)
    if get_provider is not None:
        return _choose_destination(setting, get_provider())
    if setting:
        return _choose_destination(setting, None)
    return None


def flush(timeout: float = 2.0) -> bool:
    """Send the spans that `TOOLCALL_TRACING=otlp` has queued. Returns `False` if that takes over `timeout` seconds.

    It is called at exit. Call it yourself where a process is frozen or ends abruptly, as a serverless function does.
    """
    if not _exporters:
        return True
    return _exporters[-1].flush(timeout)


@cache
def _choose_destination(setting: str, app_provider: Any) -> Destination | None:
    choice = setting.strip().lower()
    if choice in ("off", "0", "false"):
        return None
    if choice not in ("", "otlp", "console"):
        _warn(f"TOOLCALL_TRACING={setting!r} is ignored. Set it to otlp, console or off.")

    tracer = None
    if _is_real_provider(app_provider):
        tracer = app_provider.get_tracer("toolcall")
    elif choice == "otlp":
        with _exporters_lock, delaying_forks():
            tracer = _otlp_tracer()

    console = choice == "console"
    if tracer or console:
        return Destination(tracer, console)
    return None


def _is_real_provider(provider: object) -> bool:
    if provider is None:
        return False
    return type(provider).__name__ not in _PLACEHOLDER_PROVIDERS


@cache
def _otlp_tracer() -> Any:
    """Start the process's one exporter and return its tracer, or warn and return `None`."""
    try:
        exporter = _OtlpExporter()
        _exporters.append(exporter)
        return exporter.provider.get_tracer("toolcall")
    except ImportError as error:
        _warn(
            f"Nothing is traced: TOOLCALL_TRACING=otlp needs the 'otel' extra ({error}). "
            "In a checkout of toolcall, run: pip install '.[otel]'"
        )
    except Exception as error:
        _warn(f"Nothing is traced: check the OTEL_* variables. {error}")
    return None


def _warn(text: str) -> None:
    """Log a problem. It is never raised, since a run must not fail because it cannot be traced."""
    logger = logging.getLogger("toolcall.tracing")
    logger.warning(printable(text))


class _ProcessLocalSender:
    """Stands in for the SDK's span exporter. After a fork the SDK restarts its queue, but keeps its connection."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._exporter = ProcessLocal(make)
        self._exporter.get()  # A wrong setting is reported now, and not at the first export.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._exporter.get(), name)


class _OtlpExporter:
    """Sends spans to a collector through a provider of its own, which is never made the global one."""

    def __init__(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        _require_http_protocol()
        # The provider's own exit hook would wait 30 seconds for a collector that is down.
        self.provider = TracerProvider(shutdown_on_exit=False)
        sender: Any = _ProcessLocalSender(OTLPSpanExporter)
        self.provider.add_span_processor(BatchSpanProcessor(sender))
        self._start_flush_thread()
        in_forked_child(self._start_flush_thread)
        atexit.register(flush)

    def flush(self, timeout: float) -> bool:
        done = threading.Event()
        self._flush_requests.put(done)
        return done.wait(timeout)

    def _start_flush_thread(self) -> None:
        # The SDK's flush ignores its timeout, so it runs on a thread. That starts now, as none can start at exit.
        self._flush_requests: SimpleQueue[threading.Event] = SimpleQueue()
        thread = threading.Thread(target=self._serve_flush_requests, name="toolcall-tracing", daemon=True)
        thread.start()

    def _serve_flush_requests(self) -> None:
        while True:
            done = self._flush_requests.get()
            self.provider.force_flush()
            done.set()


def _require_http_protocol() -> None:
    protocol = os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol and not protocol.strip().startswith("http"):
        raise ValueError(f"The protocol is http/protobuf. For {protocol}, install a tracer provider of your own.")
