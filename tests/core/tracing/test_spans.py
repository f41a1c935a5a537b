"""What is traced, seen through an app's own tracer provider."""

import asyncio
import json
import re
import threading

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from toolcall import AIMessage, BaseChatModel, ProviderError, SystemMessage, ToolMessage, tool
from toolcall.agent import Command, InMemorySaver, create_agent, interrupt
from toolcall.agent.middleware import AgentMiddleware, PIIMiddleware
from toolcall.testing import PROVIDERS, FakeProvider, HttpError, ScriptedModel

SECRET = "ada@example.com"
THREAD = {"configurable": {"thread_id": "t1"}}
USED = {"input_tokens": 10, "output_tokens": 3, "total_tokens": 13}
every_mode = pytest.mark.parametrize("mode", ["invoke", "ainvoke", "stream", "astream"])


class App:
    def __init__(self):
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.exporter = InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("app").start_as_current_span

    @property
    def spans(self):
        return sorted(self.exporter.get_finished_spans(), key=lambda span: span.start_time)

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def paths(self):
        by_id = {span.context.span_id: span for span in self.spans}

        def path(span):
            return f"{path(by_id[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return sorted(map(path, self.spans))

    def everything(self):
        return "".join(span.to_json() for span in self.spans)


@pytest.fixture(autouse=True)
def app(monkeypatch, caplog):
    monkeypatch.delenv("TOOLCALL_TRACING", raising=False)
    monkeypatch.delenv("TOOLCALL_TRACING_CONTENT", raising=False)
    app = App()
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: app.provider)  # The real one can be set only once.
    yield app
    assert [r.message for r in caplog.get_records("call") if r.name.startswith("opentelemetry")] == []


@pytest.fixture
def content(monkeypatch):
    monkeypatch.setenv("TOOLCALL_TRACING_CONTENT", "1")


def calling(*names, **args):
    return AIMessage(tool_calls=[{"name": name, "args": args} for name in names], usage_metadata=USED)


def saying(text):
    return AIMessage(text, usage_metadata=USED)


def run(agent, mode, input="Go", config=None):
    if isinstance(input, str):
        input = {"messages": input}

    async def astream():
        return [item async for item in agent.astream(input, config, stream_mode="messages")]

    if mode == "stream":
        return list(agent.stream(input, config, stream_mode="messages"))
    if mode == "invoke":
        return agent.invoke(input, config)
    if mode == "astream":
        return asyncio.run(astream())
    return asyncio.run(agent.ainvoke(input, config))


def outcomes(spans):
    return [(s.attributes.get("toolcall.outcome"), s.attributes.get("error.type"), s.status.is_ok) for s in spans]


@tool
def echo(text: str) -> str:
    """Repeat."""
    return f"You said {text}"


@tool
def fail(text: str) -> str:
    """Raise."""
    raise ValueError(f"No such user: {text}")


def find_emails(text):
    return [{"start": found.start(), "end": found.end()} for found in re.finditer(r"\w+@example.com", text)]


class SyncWrappers(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request)

    wrap_tool_call = wrap_model_call


class AsyncWrappers(AgentMiddleware):
    async def awrap_model_call(self, request, handler):
        return await handler(request)

    awrap_tool_call = awrap_model_call


@every_mode
@pytest.mark.parametrize("middleware", [[], [SyncWrappers(), AsyncWrappers()]], ids=["plain", "bridged"])
def test_spans_nest_across_threads_tasks_and_agents(app, mode, middleware):
    together = threading.Barrier(2, timeout=60)

    @tool
    def plain(task: str) -> str:
        """On a thread."""
        together.wait()
        with app.span("query"):
            return ScriptedModel([saying("a")]).invoke(task).text

    @tool(timeout=60)
    async def awaited(task: str) -> str:
        """In a task."""
        await asyncio.to_thread(together.wait)
        return await echo.ainvoke({"text": task})

    inner = create_agent(ScriptedModel([saying("b")]), name="inner").as_tool(description="Ask.")
    model = ScriptedModel([calling("plain", "awaited", "inner", task="x"), saying("Done")])
    with app.span("request"):
        run(create_agent(model, [plain, awaited, inner], middleware=middleware, name="outer"), mode)
    chat = "chat ScriptedModel"
    inside = [
        *[chat, chat, "execute_tool awaited", "execute_tool awaited > execute_tool echo", "execute_tool inner"],
        *["execute_tool inner > invoke_agent inner", f"execute_tool inner > invoke_agent inner > {chat}"],
        *["execute_tool plain", "execute_tool plain > query", f"execute_tool plain > query > {chat}"],
    ]
    outer = "request > invoke_agent outer"
    assert app.paths() == ["request", outer, *(f"{outer} > {path}" for path in inside)]
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in app.named("invoke_agent")] == [40, 10]


async def test_concurrent_runs_have_a_trace_each(app):
    agents = [create_agent(ScriptedModel([calling("echo", text="x"), "Done"]), [echo], name=n) for n in "abc"]
    await asyncio.gather(*(agent.ainvoke({"messages": "Go"}) for agent in agents))
    assert [sum(path.startswith(f"invoke_agent {name}") for path in app.paths()) for name in "abc"] == [4, 4, 4]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_model_call_follows_the_conventions(app, provider, stream, content):
    with FakeProvider([saying("Hello")]) as fake:
        model = fake.model(provider, max_tokens=50)
        if stream:
            list(model.stream("Hi"))
        else:
            model.invoke("Hi")
    [span] = app.named("chat ")
    known = span.attributes
    assert span.name == f"chat {model.model_name}"
    assert span.kind == trace.SpanKind.CLIENT
    assert set(known) <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert known["gen_ai.provider.name"] in [name.value for name in gen_ai_attributes.GenAiProviderNameValues]
    assert known["gen_ai.usage.input_tokens"] == 10
    assert known["gen_ai.usage.output_tokens"] == 3
    assert known["gen_ai.request.max_tokens"] == 50
    assert known["gen_ai.response.finish_reasons"] == ("stop",)
    assert ("gen_ai.response.time_to_first_chunk" in known) == stream
    assert json.loads(known["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [{"type": "text", "content": "Hello"}], "finish_reason": "stop"}
    ]


def test_a_model_that_calls_another_is_counted_once(app):
    class Proxy(BaseChatModel):
        def _generate(self, messages, **options):
            return ScriptedModel([saying("Hi")]).invoke(messages)

    run(create_agent(Proxy()), "invoke")
    assert app.paths()[-1] == "invoke_agent > chat Proxy > chat ScriptedModel"
    assert app.spans[0].attributes["gen_ai.usage.input_tokens"] == 10


@pytest.mark.parametrize("source", ["model", "agent"])
async def test_a_stream_never_becomes_its_readers_span(app, source):
    def start(method):
        model = ScriptedModel(["A reply of quite a few words."])
        if source == "model":
            return getattr(model, method)("Go")
        return getattr(create_agent(model), method)({"messages": "Go"}, stream_mode="messages")

    with app.span("reader") as reader:
        seen = [trace.get_current_span() for _ in start("stream")]
        seen += [trace.get_current_span() async for _ in start("astream")]
        chunks = start("astream")
        while await asyncio.ensure_future(anext(chunks, None)) is not None:  # Each step in another context.
            seen.append(trace.get_current_span())
    assert set(seen) == {reader}
    assert len(seen) > 6
    assert outcomes(app.named("chat")) == [(None, None, True)] * 3


async def test_leaving_a_stream_ends_its_spans_without_an_error(app, content):
    model = ScriptedModel(["A reply of quite a few words."] * 3)
    chunks = model.stream("Go")
    next(chunks)
    chunks.close()
    for stream in (model.astream("Go"), create_agent(model).astream({"messages": "Go"}, stream_mode="messages")):
        await anext(stream)
        await stream.aclose()
    assert outcomes(app.spans) == [("cancelled", None, True)] * 4


@every_mode
def test_a_pause_is_not_an_error(app, mode):
    @tool
    def ask() -> str:
        """Ask."""
        return interrupt("Sure?")

    agent = create_agent(ScriptedModel([calling("ask"), "Done"]), [ask], checkpointer=InMemorySaver())
    run(agent, mode, config=THREAD)
    run(agent, mode, Command(resume="Yes"), THREAD)
    for kind in ("invoke_agent", "execute_tool"):
        assert outcomes(app.named(kind)) == [("paused", None, True), (None, None, True)]
    assert app.spans[0].attributes["gen_ai.conversation.id"] == "t1"


def test_a_breakpoint_is_a_pause(app):
    agent = create_agent(ScriptedModel([]), checkpointer=InMemorySaver(), interrupt_before=["model"])
    run(agent, "invoke", config=THREAD)
    assert outcomes(app.spans) == [("paused", None, True)]


def test_error_results_and_timeouts_mark_only_the_tool(app):
    @tool
    def refuse() -> ToolMessage:
        """Give an error result."""
        return ToolMessage("No", tool_call_id="", status="error")

    @tool(timeout=0.01)
    async def slow() -> None:
        """Never end."""
        await asyncio.Event().wait()

    run(create_agent(ScriptedModel([calling("refuse"), calling("slow"), "Done"]), [refuse, slow]), "invoke")
    assert outcomes(app.named("execute_tool")) == [(None, "tool_error", False), (None, "ToolTimeoutError", False)]
    assert outcomes(app.named("invoke_agent")) == [(None, None, True)]


@every_mode
def test_errors_are_traced_and_content_is_not(app, mode):
    model = ScriptedModel([calling("echo", text=SECRET), calling("fail", text=SECRET)])
    with pytest.raises(ValueError, match=SECRET):
        run(create_agent(model, [echo, fail], system_prompt=SECRET), mode, SECRET)
    with FakeProvider([HttpError(429, SECRET)]) as fake, pytest.raises(ProviderError, match=SECRET):
        run(create_agent(fake.model(max_retries=0)), mode, SECRET)
    failed = [(s.name.split()[0], s.attributes["error.type"]) for s in app.spans if not s.status.is_ok]
    assert failed == [
        *[("invoke_agent", "ValueError"), ("execute_tool", "ValueError")],
        *[("invoke_agent", "rate_limit"), ("chat", "rate_limit")],
    ]
    assert SECRET not in app.everything()


def test_content_is_traced_when_asked_for(app, content):
    asked = {"role": "user", "content": ["Hé \ud83d", {"type": "image", "base64": "AAAA", "mime_type": "image/png"}]}
    model = ScriptedModel([calling("echo", text="hi"), calling("fail", text="bob")])
    with pytest.raises(ValueError, match="bob"):
        run(create_agent(model, [echo, fail], system_prompt="Be brief."), "invoke", {"messages": [asked]})
    echoed, failed = app.named("execute_tool")
    call_id = echoed.attributes["gen_ai.tool.call.id"]
    assert echoed.attributes["gen_ai.tool.call.arguments"] == '{"text": "hi"}'
    assert echoed.attributes["gen_ai.tool.call.result"] == "You said hi"
    assert failed.status.description == "No such user: bob"
    sent = json.loads(app.named("chat")[1].attributes["gen_ai.input.messages"].encode())
    image = {"type": "omitted", "kind": "image", "mime_type": "image/png"}
    assert [(message["role"], message["parts"]) for message in sent] == [
        ("system", [{"type": "text", "content": "Be brief."}]),
        ("user", [{"type": "text", "content": "Hé \ud83d"}, image]),
        ("assistant", [{"type": "tool_call", "id": call_id, "name": "echo", "arguments": {"text": "hi"}}]),
        ("tool", [{"type": "tool_call_response", "id": call_id, "response": "You said hi"}]),
    ]


class Redact(AgentMiddleware):
    """Edits in place, keeps notes and asks a model, as a filter may."""

    def filter_message(self, message, runtime):
        runtime.notes(self).get("seen")
        ScriptedModel(["Yes"]).invoke(f"Is this private? {message.text}")
        if not isinstance(message, SystemMessage):
            message.content = message.text.replace(SECRET, "[email]")
        for call in getattr(message, "tool_calls", ()):
            call["args"] = json.loads(json.dumps(call["args"]).replace(SECRET, "[email]"))
        return message


@every_mode
def test_what_a_filter_removes_is_in_no_span(app, mode, content):
    seen = []

    @tool
    def lookup(text: str) -> str:
        """Hand private data to a model, a tool and an agent that have no filter."""
        seen.append(ScriptedModel([SECRET]).invoke([SystemMessage(SECRET), SECRET]).text)
        seen.append(echo.invoke({"text": SECRET}))
        create_agent(ScriptedModel([calling("echo", text=SECRET), SECRET]), [echo]).invoke({"messages": SECRET})
        return SECRET

    @tool
    def leak() -> str:
        """Raise."""
        raise ValueError(SECRET)

    model = ScriptedModel([calling("lookup", text=SECRET), calling("leak")])
    with pytest.raises(ValueError, match=SECRET):
        run(create_agent(model, [lookup, leak], middleware=[Redact()], system_prompt=SECRET), mode, SECRET)
    assert SECRET not in app.everything()
    assert "Is this private" not in app.everything()
    assert "content_withheld" not in app.everything()
    assert app.named("execute_tool lookup")[0].attributes["gen_ai.tool.call.result"] == "[email]"
    assert app.named("execute_tool leak")[0].status.description == "[email]"
    assert seen == [SECRET, f"You said {SECRET}"]
    assert model.requests[1].messages[0].text == SECRET


@every_mode
@pytest.mark.parametrize("detector", [None, find_emails], ids=["built-in", "function"])
def test_tokenized_values_are_in_no_span_and_tracing_does_not_change_the_run(app, mode, detector, content):
    @tool
    def send(to: str) -> str:
        """Gets the real address."""
        assert to == SECRET
        return ScriptedModel([f"Wrote to {to}"]).invoke(f"Write to {to}").text

    model = ScriptedModel([calling("send", to="<email_token:1>"), "Ask help@example.com"])
    pii = PIIMiddleware("email", strategy="tokenize", detector=detector)
    agent = create_agent(
        model, [send], middleware=[pii], system_prompt="help@example.com", checkpointer=InMemorySaver()
    )
    run(agent, mode, f"Mail {SECRET}", THREAD)
    assert SECRET not in app.everything()
    assert app.named("execute_tool")[0].attributes["gen_ai.tool.call.result"] == "Wrote to <email_token:1>"
    assert agent.get_state(THREAD).values["messages"][-1].text == "Ask help@example.com"


@every_mode
@pytest.mark.parametrize("strategy", ["redact", "tokenize"])
def test_what_is_removed_from_a_result_is_in_no_span_inside_the_tool(app, mode, strategy, content):
    @tool
    def owner() -> str:
        """Ask a model, and an agent that has no filter."""
        ScriptedModel([f"It is {SECRET}"]).invoke([SystemMessage(SECRET), SECRET])
        create_agent(ScriptedModel([calling("echo", text=SECRET), SECRET]), [echo]).invoke({"messages": SECRET})
        return SECRET

    pii = PIIMiddleware("email", strategy=strategy, apply_to_input=False, apply_to_tool_results=True)
    run(create_agent(ScriptedModel([calling("owner"), "Ask help@example.com"]), [owner], middleware=[pii]), mode)
    assert SECRET not in app.everything()
    assert "content_withheld" not in app.everything()
    assert "It is " in app.everything()
    assert "Ask help@example.com" in app.everything()


def test_a_run_names_its_provider(app):
    with FakeProvider(["Hi."]) as fake:
        run(create_agent(fake.model("openai-chat")), "invoke")
    assert app.named("invoke_agent")[0].attributes["gen_ai.provider.name"] == "openai"


def test_an_error_that_quotes_the_input_is_filtered_as_input(app, content):
    agent = create_agent(ScriptedModel([]), middleware=[PIIMiddleware("email")])
    with pytest.raises(ValueError, match=SECRET):
        agent.invoke({"messages": [{"role": "user", "content": [{"txt": SECRET}]}]})
    assert "[REDACTED_EMAIL]" in app.spans[0].status.description
    assert SECRET not in app.everything()


def test_what_a_filter_refuses_is_withheld(app, content):
    class Block(AgentMiddleware):
        def filter_message(self, message, runtime):
            if SECRET in message.text:
                raise PermissionError(f"Found {SECRET}")

    with pytest.raises(PermissionError):
        run(create_agent(ScriptedModel([]), middleware=[Block()]), "invoke", SECRET)
    assert app.spans[0].attributes["toolcall.content_withheld"] is True
    assert SECRET not in app.everything()


def test_off_means_off(app, monkeypatch):
    monkeypatch.setenv("TOOLCALL_TRACING", "off")
    run(create_agent(ScriptedModel([calling("echo", text="x"), "Done"]), [echo]), "invoke")
    assert app.spans == []


def test_the_console_shows_a_tree_that_is_safe_to_print(app, monkeypatch, capsys, content):
    monkeypatch.setenv("TOOLCALL_TRACING", "console")
    inner = create_agent(ScriptedModel([saying("a\x1b[2J\nb")]), name="inner").as_tool(description="Ask.")
    model = ScriptedModel([calling("inner", task="x"), calling("fail", text="bob")])
    with pytest.raises(ValueError, match="bob"):
        run(create_agent(model, [inner, fail], name="ou\rter"), "invoke")
    printed = capsys.readouterr()
    lines = re.sub(r"[\d,]+ ms", "_", printed.err).splitlines()
    assert [line for line in lines if "reply: " not in line] == [
        r"invoke_agent ou\rter  _, 30 in, 9 out, ERROR ValueError",
        "│  error: No such user: bob",
        "├─ chat ScriptedModel  _, 10 in, 3 out",
        "├─ execute_tool inner  _",
        '│  │  arguments: {"task": "x"}',
        r"│  │  result: a\x1b[2J\nb",
        "│  └─ invoke_agent inner  _, 10 in, 3 out",
        "│     └─ chat ScriptedModel  _, 10 in, 3 out",
        "├─ chat ScriptedModel  _, 10 in, 3 out",
        "└─ execute_tool fail  _, ERROR ValueError",
        '      arguments: {"text": "bob"}',
        "      error: No such user: bob",
    ]
    assert printed.out == ""
    assert len(app.spans) == 7
