"""Drives AG-UI's own JavaScript client against a running app."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path

from toolcall.agent.ag_ui import create_app

from .support import PATIENCE, anyone, need, serving

HERE = Path(__file__).parent


def client(app, *turns):
    node = need(shutil.which("node"), "Node.js")
    need((HERE / "node_modules/@ag-ui/client").exists(), "AG-UI's npm client")
    with serving(app) as url:
        command = [node, HERE / "client.mjs", f"{url}/", json.dumps(turns)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def plain(messages):
    """Streamed arguments keep the model's spacing, which a stored call does not."""
    for message in messages:
        for call in message.get("toolCalls", ()):
            call["function"]["arguments"] = call["function"]["arguments"].replace(" ", "")
    return messages


def play(agent, *turns, **settings):
    """After every turn the client has no complaint, and holds just what the thread does."""
    reports = client(create_app(agent, authorize=anyone, **settings), *turns)
    assert len(reports) == len(turns)
    for report in reports:
        assert report["complaints"] == []
        assert plain(report["messages"]) == plain(report["stored"]["messages"])
        assert report["interrupts"] == report["stored"]["interrupts"]
    return reports


def kinds(report):
    return [kind for kind, _ in itertools.groupby(event["type"] for event in report["events"])]


def said(report):
    return [(message["role"], message.get("content")) for message in report["messages"]]
