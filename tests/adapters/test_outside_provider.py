"""The package on the page about adding a provider, found through entry-point metadata and run on loopback."""

import json
import re
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from toolcall import AIMessage, HumanMessage, init_chat_model, tool
from toolcall.agent.cli import main
from toolcall.testing import FakeProvider

PAGE = (Path(__file__).parents[2] / "docs/adding-a-provider.md").read_text(encoding="utf-8")
MODULE = "\n\n".join(re.findall(r"(?s)```python\n(# toolcall_acme\.py.*?)```", PAGE))
PROJECT = re.search(r"(?s)```toml\n(.*?)```", PAGE)[1]


@tool("bank.pay")
def pay(amount: int) -> str:
    """Pay an amount."""
    return f"paid {amount}"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """What an installer would leave in site-packages."""
    project = tomllib.loads(PROJECT)["project"]
    (tmp_path / "toolcall_acme.py").write_text(MODULE)
    info = tmp_path / "toolcall_acme-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n")
    [(group, points)] = project["entry-points"].items()
    (info / "entry_points.txt").write_text("\n".join([f"[{group}]", *(f"{k} = {v}" for k, v in points.items())]))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("ACME_API_KEY", "acme-key")
    yield
    sys.modules.pop("toolcall_acme", None)


class Acme(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, self.headers["authorization"], body))
        events = [{"call": body["tools"][0]["name"], "id": "c1"}, {"arguments": '{"amou'}, {"arguments": 'nt": 5}'}]
        events = [{"say": "Done: "}, {"say": body["log"][-1]["result"]}] if len(body["log"]) > 1 else events
        events += [{"unknown": 1}, {"end": "done"}]
        text = (
            "".join(f"data: {json.dumps(e)}\n\n" for e in events) if body["stream"] else json.dumps({"events": events})
        )
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def acme():
    with HTTPServer(("127.0.0.1", 0), Acme) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_package_is_under_100_lines():
    assert len((MODULE + PROJECT).splitlines()) < 100


def test_the_prefix_is_unknown_until_installed():
    with pytest.raises(ValueError, match="Unknown provider 'acme'"):
        init_chat_model("acme:large")


def test_a_compatible_host_gets_its_key_and_its_facts(installed):
    with FakeProvider([AIMessage(tool_calls=[{"name": "bank.pay", "args": {"amount": 5}}])]) as fake:
        model = init_chat_model("acme-cloud:large", base_url=fake.url).bind_tools([pay], tool_choice="bank.pay")
        [call] = model.invoke("Pay 5").tool_calls
    assert call["name"] == "bank.pay"
    assert call["args"] == {"amount": 5}
    assert fake.requests[0].headers["authorization"] == "Bearer acme-key"
    assert fake.requests[0].body["tool_choice"] == "required"


@pytest.mark.parametrize("stream", [False, True])
def test_a_new_wire_completes_a_tool_turn(installed, acme, stream):
    model = init_chat_model("acme:large", base_url=f"http://127.0.0.1:{acme.server_port}").bind_tools([pay])
    ask = (lambda history: sum(model.stream(history))) if stream else model.invoke
    history = [HumanMessage("Pay 5")]
    reply = ask(history)
    assert reply.tool_calls == [{"name": "bank.pay", "args": {"amount": 5}, "id": "c1", "type": "tool_call"}]
    assert ask([*history, reply, pay.invoke(reply.tool_calls[0])]).text == "Done: paid 5"
    path, authorization, body = acme.seen[1]
    assert path == "/talk"
    assert authorization == "Bearer acme-key"
    alias = body["tools"][0]["name"]
    assert re.fullmatch(r"\w+", alias)
    assert body["log"][1:] == [
        {"from": "assistant", "call": alias, "id": "c1", "arguments": {"amount": 5}},
        {"from": "tool", "id": "c1", "result": "paid 5"},
    ]


def test_the_command_line_finds_it(installed, tmp_path, capsys):
    (tmp_path / "tools.json").write_text(json.dumps([{"name": f"tool_{n}"} for n in range(33)]))
    assert main(["check", str(tmp_path / "tools.json"), "-p", "acme,acme-cloud"]) == 1
    assert re.search(r"acme +as is\nacme-cloud +REFUSED", capsys.readouterr().out)
