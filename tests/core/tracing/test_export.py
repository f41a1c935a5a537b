"""`TOOLCALL_TRACING` in whole programs, with a collector on loopback."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

EXAMPLE = Path(__file__).parents[3] / "examples" / "retry_tool.py"
CALL = "from toolcall.testing import ScriptedModel\nfor _ in 'ab': print(ScriptedModel(['Hi']).invoke('Go').text)\n"
NO_OTEL = "import sys; sys.modules['opentelemetry'] = None\n"


@pytest.fixture
def collector():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, self.headers, ExportTraceServiceRequest.FromString(body)))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def spans(collector):
    batches = [batch for *_, request in collector.requests for batch in request.resource_spans]
    return [span for batch in batches for scope in batch.scope_spans for span in scope.spans]


def python(program, mode, listener, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOOLCALL_")}
    endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
    env = {**inherited, "TOOLCALL_TRACING": mode, "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, **variables}
    command = [sys.executable, *([program] if isinstance(program, Path) else ["-c", program])]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def test_an_unmodified_example_sends_its_spans(collector):
    variables = {"OTEL_SERVICE_NAME": "shop", "OTEL_EXPORTER_OTLP_HEADERS": "x-api-key=dummy"}
    assert python(EXAMPLE, "otlp", collector.socket, **variables).stderr == ""
    path, headers, request = collector.requests[0]
    resource = {pair.key: pair.value.string_value for pair in request.resource_spans[0].resource.attributes}
    assert path == "/v1/traces"
    assert headers["x-api-key"] == "dummy"
    assert resource["service.name"] == "shop"
    kinds = {span.span_id: span.name.split()[0] for span in spans(collector)}
    nesting = {(kinds.get(span.parent_span_id), kinds[span.span_id]) for span in spans(collector)}
    assert nesting == {(None, "invoke_agent"), ("invoke_agent", "chat"), ("invoke_agent", "execute_tool")}


def test_flush_sends_at_once_in_a_fork_too_and_no_global_provider_is_set(collector):
    program = f"""{CALL}
import os
from opentelemetry import trace
from toolcall.tracing import flush
assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
ScriptedModel(["Hi"]).invoke("Go")
os._exit(not flush(60))"""
    python(program, "otlp", collector.socket, OTEL_BSP_SCHEDULE_DELAY="600000")
    assert len(spans(collector)) == 4


def test_a_fork_does_not_export_over_its_parents_connection(collector):
    collector.RequestHandlerClass.protocol_version = "HTTP/1.1"
    connections = []
    collector.verify_request = lambda _, address: connections.append(address) or True
    program = f"""{CALL}
import os
from toolcall.tracing import flush
assert flush(60)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
ScriptedModel(["Hi"]).invoke("Go")
os._exit(not flush(60))"""
    python(program, "otlp", collector.socket)
    assert len(collector.requests) == 3
    assert len(connections) == 2


def test_an_apps_provider_takes_the_place_of_the_exporter(collector):
    program = f"""
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
{CALL}
assert trace.get_tracer_provider() is provider"""
    done = python(program, "otlp", collector.socket)
    assert done.stdout.count('"chat ScriptedModel"') == 2
    assert done.stderr == ""
    assert collector.requests == []


@pytest.mark.parametrize("listens", [False, True], ids=["down", "hanging"])
def test_a_broken_collector_holds_up_neither_the_calls_nor_the_exit(listens):
    # Any wait for the exporter would outlast the subprocess's limit.
    patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1"}
    program = f"{CALL}from toolcall.tracing import flush\nprint(flush(0.1))"
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        assert python(program, "otlp", port, **patient).stdout == "Hi\nHi\nFalse\n"


@pytest.mark.parametrize(
    ("prelude", "mode", "variables", "message"),
    [
        ("", "jaeger", {}, "TOOLCALL_TRACING='jaeger' is ignored. Set it to otlp, console or off."),
        (NO_OTEL, "otlp", {}, "needs the 'otel' extra"),
        ("", "otlp", {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "The protocol is http/protobuf"),
    ],
    ids=["unknown", "no extra", "grpc"],
)
def test_a_setting_that_cannot_work_is_explained_once(collector, prelude, mode, variables, message):
    done = python(prelude + CALL, mode, collector.socket, **variables)
    assert done.stdout == "Hi\nHi\n"
    assert done.stderr.count(message) == 1
    assert collector.requests == []


@pytest.mark.parametrize(("mode", "lines"), [("", 0), ("console", 4)])
def test_opentelemetry_is_not_imported_unless_it_is_used(collector, mode, lines):
    program = f"""{CALL}
import sys
from toolcall.agent import create_agent
create_agent(ScriptedModel(["Hi"])).invoke({{"messages": "Go"}})
assert "opentelemetry" not in sys.modules"""
    assert len(python(program, mode, collector.socket).stderr.splitlines()) == lines
