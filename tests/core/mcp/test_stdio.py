"""MCP tools over stdio, against a server that does as each test says."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import create_agent
from toolcall.agent.middleware import PIIMiddleware, ToolRetryMiddleware, filter_message, wrap_tool_call
from toolcall.mcp import MCPTools
from toolcall.testing import ScriptedModel
from toolcall.tools import BaseTool, OutcomeUnknownError, ToolArgumentError, ToolException

SERVER = Path(__file__).with_name("scripted_server.py")


@pytest.fixture(autouse=True)
def no_process_is_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert running() == []


def noted(file):
    return Path(file).read_text().split() if Path(file).exists() else []


def running():
    listed = subprocess.run(["ps", "-A", "-o", "pid=,stat="], capture_output=True, text=True, check=True).stdout
    pids = noted("pids")
    return [pid for pid, state in map(str.split, listed.splitlines()) if pid in pids and not state.startswith("Z")]


def eventually(check):
    for _ in range(600):
        if check():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")


def entry(name, schema=None, **hints):
    return {"name": name, "description": f"Does {name}.", "inputSchema": schema or {"type": "object"}} | (
        {"annotations": hints} if hints else {}
    )


def command(*pages, faults=()):
    return [sys.executable, "-S", str(SERVER), json.dumps({"pages": pages or [[entry("act")]], "faults": faults})]


def result_of(tool, **args):
    return tool.invoke({"type": "tool_call", "name": tool.name, "args": args, "id": "c1"})


def agent_result(tool, args, mode="sync", **settings):
    model = ScriptedModel([AIMessage(tool_calls=[{"name": tool.name, "args": args}]), "Done."])
    agent = create_agent(model, [tool], **settings)
    ask = {"messages": "Go"}
    state = agent.invoke(ask) if mode == "sync" else asyncio.run(agent.ainvoke(ask))
    return state["messages"][2]


@wrap_tool_call
def three_tries(request, handler):
    for _ in range(2):
        try:
            result = handler(request)
            if result.status == "success":
                return result
        except Exception:
            pass
    return handler(request)


def test_every_page_is_listed_under_the_prefix():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    with MCPTools(command([entry("a", schema)], [], [entry("b.c")]), prefix="s") as tools:
        assert [(t.name, t.description) for t in tools] == [("s_a", "Does a."), ("s_b.c", "Does b.c.")]
        assert tools[0].parameters == schema
        assert len(running()) == 2
        with pytest.raises(ToolArgumentError, match="'n' is a required"):
            tools[0].invoke({})
        assert tools[0].invoke({"n": "7"}) == '{"n": 7}'
    assert noted("calls") == ["a"]


def test_arguments_may_have_any_name():
    args = {"self": 1, "runtime": 2, "key": None, "a-b": "é"}
    schema = {"type": "object", "properties": {name: {} for name in args}}
    with MCPTools(command([entry("a", schema)])) as [tool]:
        assert json.loads(agent_result(tool, args).text) == args


@pytest.mark.parametrize(("fault", "pages"), [("same_cursor", 2), ("new_cursors", 1000)])
def test_endless_paging_is_an_error(fault, pages):
    with pytest.raises(ConnectionError, match=f"not ended after {pages} pages"), MCPTools(command(faults=[fault])):
        pass


@pytest.mark.parametrize(
    ("names", "faults"),
    [
        ("abc", ["empty_cursor_leads_on"]),
        ("a", ["ends_with_empty_cursor"]),
        ("ab", ["ends_with_empty_cursor"]),
        ("ab", ["ends_with_empty_cursor", "empty_cursor_is_refused"]),
    ],
)
def test_an_empty_cursor_is_followed_if_it_leads_anywhere(names, faults):
    pages = [[entry(name)] for name in names]
    with MCPTools(command(*pages, faults=faults)) as tools:
        assert [tool.name for tool in tools] == list(names)


def test_an_unusable_tool_is_named_and_the_rest_are_kept():
    bad = [
        entry("ref", {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}),
        entry("typo", {"type": "object", "properties": {"a": {"type": "strng"}}}),
        entry("array", {"type": "array"}),
        {"name": "bare\x1b[2J"},
        entry("first"),
    ]
    server = MCPTools(command([entry("first"), *bad, entry("last")]))
    with pytest.warns(UserWarning, match="was left out") as warned, server as tools:
        assert [tool.name for tool in tools] == ["first", "last"]
    assert server.skipped.keys() == {tool["name"] for tool in bad}
    assert "points to nothing" in server.skipped["ref"]
    assert [(w.filename, "\x1b" in str(w.message)) for w in warned] == [(__file__, False)] * 5


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["read", "put"]),
        ({"trust_hints": False}, []),
        ({"trust_hints": False, "settings": {"read": {"idempotent": True}}}, ["read"]),
        ({"settings": {"put": {"idempotent": False}}}, ["read"]),
    ],
)
def test_hints_can_be_distrusted_or_overridden(options, expected):
    listed = [entry("read", readOnlyHint=True), entry("put", idempotentHint=True), entry("pay", destructiveHint=False)]
    with MCPTools(command([*listed, entry("plain")]), **options) as tools:
        assert [tool.name for tool in tools if tool.idempotent] == expected
        assert tools[0].annotations == {"readOnlyHint": True}


def test_every_kind_of_content():
    audio = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
    archive = {"type": "resource", "resource": {"uri": "file:///a.zip", "blob": "AAAA"}}
    content = [
        {"type": "text", "text": "one"},
        {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "two"}},
        {"type": "resource_link", "uri": "file:///b.txt", "name": "b"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "file:///a.pdf", "blob": "BBBB", "mimeType": "application/pdf"}},
        audio,
        archive,
    ]
    with MCPTools(command()) as [tool]:
        result = result_of(tool, result={"content": content, "structuredContent": {"n": None}})
        only_structured = result_of(tool, result={"content": [], "structuredContent": {"n": 1}})
        empty = result_of(tool, result={"content": []})
    hidden = [f"[An attachment of type {kind}, which cannot be shown]" for kind in ("audio/wav", "unknown")]
    assert result.content == [
        {"type": "text", "text": "one\n[Resource file:///a.txt]\ntwo\n[Link to b: file:///b.txt]"},
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
        {"type": "file", "base64": "BBBB", "mime_type": "application/pdf"},
        {"type": "text", "text": "\n".join(hidden)},
    ]
    assert result.artifact == {"structured_content": {"n": None}, "attachments": [audio, archive]}
    assert result.tool_call_id == "c1"
    assert result.name == "act"
    assert result.status == "success"
    assert only_structured.content == '{"n": 1}'
    assert empty.content == ""
    assert empty.artifact is None


def test_content_that_is_mislabelled_blank_or_broken():
    def image(data, kind="image/png"):
        return {"type": "image", "data": data, "mimeType": kind}

    def blob(data, kind):
        return {"type": "resource", "resource": {"uri": "file:///a", "blob": data, "mimeType": kind}}

    with MCPTools(command()) as [tool]:
        for item in (image("data:image/png;base64,AAA"), image(""), image("é"), blob("/w==", "text/csv")):
            result = result_of(tool, result={"content": [item]})
            assert result.content.endswith("cannot be shown]")
            assert result.artifact == {"attachments": [item]}
        for item, expected in [
            (image("AA\nAA", "image/JPG"), [{"type": "image", "base64": "AAAA", "mime_type": "image/jpeg"}]),
            (blob("YSxi", "text/csv"), "[Resource file:///a]\na,b"),
            (blob("6Q==", "text/plain; charset=latin-1"), "[Resource file:///a]\né"),
        ]:
            assert tool.invoke({"result": {"content": [item]}}) == expected
        blank = {"content": [{"type": "text", "text": " "}], "structuredContent": {"n": 1}}
        assert tool.invoke({"result": blank}) == '{"n": 1}'


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_call_in_doubt_is_not_repeated_through_a_tool_around_it(mode):
    with MCPTools(command()) as [remote]:

        def pay():
            return remote.invoke({"error": {"code": -32602, "message": "Bad receipt"}})

        result = agent_result(BaseTool(name="pay", func=pay), {}, mode, middleware=[ToolRetryMiddleware()])
    assert "Bad receipt. Its outcome is unknown" in result.text
    assert noted("calls") == ["act"]


@pytest.mark.parametrize(
    ("answer", "text", "unknown"),
    [
        ({"result": {"content": [{"type": "text", "text": "No funds"}], "isError": True}}, "No funds", False),
        ({"error": {"code": -32602, "message": "Bad account"}}, "gave no result: Bad account", True),
        ({"error": {"code": -32601, "message": "No roots"}}, "gave no result: No roots", True),
        ({"error": {"code": -32603, "message": "Oops"}}, "Oops", True),
        ({"result": {"content": "not a list"}}, "gave no result", True),
    ],
)
def test_failures_are_error_results(answer, text, unknown):
    with MCPTools(command()) as [tool]:
        result = result_of(tool, **answer)
        assert result.status == "error"
        assert text in result.text
        assert ("outcome is unknown" in result.text) == unknown
        with pytest.raises(OutcomeUnknownError if unknown else ToolException, match=text):
            tool.invoke(answer)
        assert tool.invoke({}) == "{}"


async def test_calls_from_threads_and_tasks_overlap():
    async with MCPTools(command()) as [tool]:
        asked = [{"together": 8, "n": n} for n in range(8)]
        with ThreadPoolExecutor(4) as pool:
            threads = pool.map(tool.invoke, asked[:4])
            tasks = await asyncio.gather(*map(tool.ainvoke, asked[4:]))
        assert [*threads, *tasks] == list("01234567")
        assert tool.invoke({}) == "{}"  # A sync call that blocks this loop is still answered.


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("args", [{"do": "die"}, {"do": "hang"}, {"error": {"code": -32603, "message": "Oops"}}])
def test_a_call_in_doubt_is_not_repeated_by_a_retrying_wrapper(args, mode):
    with MCPTools(command(), timeout=0.5 if args == {"do": "hang"} else 60) as [tool]:
        result = agent_result(tool, args, mode, middleware=[three_tries, ToolRetryMiddleware()])
    assert result.status == "error"
    assert "outcome is unknown" in result.text
    assert noted("calls") == ["act"]


@pytest.mark.parametrize("args", [{"do": "hang"}, {"error": {"code": -32603, "message": "Oops"}}])
def test_an_idempotent_call_in_doubt_is_repeated(args):
    with MCPTools(command([entry("get", readOnlyHint=True)]), timeout=0.3) as [tool]:
        assert agent_result(tool, args, middleware=[three_tries]).status == "error"
    assert noted("calls") == ["get"] * 3


def test_a_late_call_is_cancelled_and_the_server_stays_usable():
    with MCPTools(command(), timeout=0.2) as [tool]:
        assert "did not answer in time. Its outcome is unknown" in result_of(tool, do="hang").text
        eventually(lambda: noted("cancelled"))
        tool.timeout = 60
        assert tool.invoke({}) == "{}"


def test_a_dead_server_is_noticed_though_its_child_holds_the_pipe_and_can_be_started_again():
    server = MCPTools(command(faults=["has_child"]), timeout=None)
    with server as [tool]:
        assert "connection to its server was lost" in result_of(tool, do="die").text
        assert result_of(tool).text == "Error: act did not run: its server is not connected"
    with pytest.raises(RuntimeError, match="inside the `with` block"):
        tool.invoke({})
    with server:
        assert tool.invoke({}) == "{}"
        with pytest.raises(RuntimeError, match="already open"), server:
            pass
        assert tool.invoke({}) == "{}"


def test_closing_ends_a_call_that_is_waiting():
    with ThreadPoolExecutor(1) as pool:
        with MCPTools(command(), timeout=None) as [tool]:
            waiting = pool.submit(result_of, tool, do="hang")
            eventually(lambda: noted("calls"))
        assert "outcome is unknown" in waiting.result().text


@pytest.mark.parametrize(
    ("server", "seconds", "why"),
    [
        (command(faults=["exits"]), 30, "Connection closed"),
        (command(faults=["silent"]), 0.5, "no answer in 0.5 seconds"),
        (["./missing", "--token=secret"], 30, "'./missing' did not list"),
    ],
)
def test_a_server_that_does_not_start_is_an_error(server, seconds, why, capfd):
    with pytest.raises(ConnectionError, match=why) as raised, MCPTools(server, startup_timeout=seconds):
        pass
    assert "secret" not in str(raised.value)
    assert ("No such file" in capfd.readouterr().err) == (server[0] == "./missing")


def test_an_exception_passes_through_and_a_stubborn_server_is_killed():
    with pytest.raises(KeyError), MCPTools(command(faults=["stubborn", "has_child"])):
        assert len(running()) == 3
        raise KeyError


@pytest.mark.parametrize(("faults", "sign"), [(["silent"], "pids"), ([], "calls")])
async def test_cancelling_stops_the_server(faults, sign):
    async def use():
        async with MCPTools(command(faults=faults), timeout=None, startup_timeout=3600) as [tool]:
            await tool.ainvoke({"do": "hang"})

    task = asyncio.create_task(use())
    await asyncio.to_thread(eventually, lambda: noted(sign))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)])
def test_a_program_that_never_closes_leaves_nothing_behind(ending, status):
    server = command(faults=["stubborn", "has_child"])
    program = f"import os; from toolcall.mcp import MCPTools; MCPTools({server!r}).__enter__(); {ending}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=100)
    assert done.returncode == status
    assert done.stderr == ""
    assert len(noted("pids")) == 3
    eventually(lambda: not running())


def test_the_server_gets_only_the_variables_that_it_is_given(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    with MCPTools(command(), env={"GIVEN": "1"}) as [tool]:
        seen = json.loads(tool.invoke({"do": "env"}))
    assert seen.keys() - {"HOME", "LOGNAME", "SHELL", "TERM", "USER", "LC_CTYPE"} == {"GIVEN", "PATH"}


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        ("python server.py", {}, "command as a list"),
        ([], {}, "command as a list"),
        (command(), {"headers": {"a": "b"}}, "goes with a URL"),
        ("http://127.0.0.1/mcp", {"env": {"a": "b"}}, "go with a command"),
        (command(), {"timeout": 0}, "positive"),
        (command(), {"startup_timeout": -1}, "positive"),
        (command(), {"settings": {"act": {"idempotnt": True}}}, "no setting 'idempotnt'"),
        (command(), {"settings": {"atc": {"idempotent": False}}}, r"names 'atc'.*\['act'\]"),
    ],
)
def test_bad_settings_are_refused(server, options, message):
    with pytest.raises((ValueError, TypeError), match=message), MCPTools(server, **options):
        pass


def test_a_missing_extra_is_named():
    program = "import sys; sys.modules['mcp'] = None; import toolcall.agent; import toolcall.mcp"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: MCP tools need the 'mcp' extra" in done.stderr


REFUND = {"type": "object", "properties": {"order": {"type": "string"}, "cents": {"type": "integer"}}}


@pytest.mark.parametrize("args", [{"order": "A1", "amount": 500}, {"order": "A1", "cents": True}])
def test_a_guess_is_not_sent_to_the_server(args):
    with MCPTools(command([entry("refund", REFUND)])) as (refund,):
        result = agent_result(refund, args)
    assert result.status == "error"
    assert noted("calls") == []


def test_a_surplus_argument_is_not_sent_to_the_server():
    with MCPTools(command([entry("refund", REFUND)])) as (refund,):
        result = result_of(refund, order="A1", cents=500, note="late")
    assert json.loads(result.text) == {"order": "A1", "cents": 500}


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_progress_reaches_the_stream_under_its_own_call_and_before_its_result(mode):
    reports = [{"progress": 1, "total": 2, "message": "Compiling"}, {"progress": "bad"}, {"progress": 2}]
    calls = [
        {"name": "ci_act", "args": {"progress": reports}, "id": "a"},
        {"name": "ci_act", "args": {"progress": [{"progress": 7}]}, "id": "b"},
    ]

    async def read(agent):
        return [item async for item in agent.astream({"messages": "Go"}, stream_mode=["custom", "tools"])]

    with MCPTools(command(), prefix="ci") as tools:
        agent = create_agent(ScriptedModel([AIMessage(tool_calls=calls), "Done."]), tools)
        if mode == "sync":
            items = list(agent.stream({"messages": "Go"}, stream_mode=["custom", "tools"]))
        else:
            items = asyncio.run(read(agent))

    started, first, second, finished = [event for _, event in items if event["tool_call_id"] == "a"]
    common = {"event": "tool-progress", "written_by": "toolcall.mcp", "tool_call_id": "a", "tool_name": "ci_act"}
    assert first == common | {"progress": 1, "total": 2, "message": "Compiling"}
    assert second == common | {"progress": 2, "total": None, "message": None}
    assert (started["event"], finished["event"]) == ("tool-started", "tool-finished")
    assert [event["progress"] for name, event in items if name == "custom" and event["tool_call_id"] == "b"] == [7]


def test_progress_is_not_asked_for_outside_an_agent():
    with MCPTools(command()) as (act,):
        assert result_of(act, progress=[]).text == "Unheard."


def reporting_agent(tools, *middleware):
    reports = [{"progress": 1, "message": "Mailing ann@example.com"}, {"progress": 2, "message": "Sent"}]
    call = {"name": "act", "args": {"progress": reports}}
    return create_agent(ScriptedModel([AIMessage(tool_calls=[call]), "Done."]), tools, middleware=middleware)


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(("strategy", "shown"), [("redact", "Mailing [REDACTED_EMAIL]"), ("block", None)])
def test_progress_goes_through_the_filters_and_a_refusal_does_not_fail_the_call(strategy, shown, is_nested, mode):
    async def read(agent):
        return [item async for item in agent.astream({"messages": "Go"}, stream_mode="custom", subgraphs=True)]

    emails = PIIMiddleware("email", strategy=strategy, apply_to_tool_results=True)
    with MCPTools(command()) as tools:
        agent = reporting_agent(tools, emails)
        if is_nested:

            @tool
            def delegate() -> str:
                """Ask another agent."""
                return reporting_agent(tools).invoke({"messages": "Go"})["messages"][-1].text

            model = ScriptedModel([AIMessage(tool_calls=[{"name": "delegate"}]), "Done."])
            agent = create_agent(model, [delegate], middleware=[emails])
        if mode == "sync":
            items = list(agent.stream({"messages": "Go"}, stream_mode="custom", subgraphs=True))
        else:
            items = asyncio.run(read(agent))
    assert [item["message"] for _, item in items] == [shown, "Sent"]


def test_a_filter_that_hangs_on_progress_does_not_cost_the_call_its_result():
    released = threading.Event()

    @filter_message
    def hang(message, runtime):
        if message.additional_kwargs.get("progress"):
            released.wait(60)

    with MCPTools(command()) as tools:
        items = list(reporting_agent(tools, hang).stream({"messages": "Go"}, stream_mode=["custom", "values"]))
    released.set()
    assert {mode for mode, _ in items} == {"values"}
    assert items[-1][1]["messages"][2].text == "Heard."


@pytest.mark.parametrize(("progress", "modes"), [(False, ["custom", "values"]), (True, ["values"])])
def test_progress_is_not_asked_for_if_it_is_off_or_has_no_reader(progress, modes):
    with MCPTools(command(), progress=progress) as tools:
        items = list(reporting_agent(tools).stream({"messages": "Go"}, stream_mode=modes))
    assert {mode for mode, _ in items} == {"values"}
    assert items[-1][1]["messages"][2].text == "Unheard."
