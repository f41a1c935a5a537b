"""A workflow that is open during an upgrade must replay with the new code, and its jobs must still be readable.

`history.json` is one workflow of a real development server. `python -m tests.agent.temporal.test_replay PATH` records
another. Add such files, and never replace one: each stands for workflows that users have open.
"""

import asyncio
import json
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from toolcall.agent.temporal import workflow
from toolcall.agent.temporal.encoding import read_config, read_context, read_input
from toolcall.agent.temporal.jobs import Job

from ..kit import CONFIG, GO, Bank, approve, build, call, gate
from .server import TemporalServer
from .support import Cluster, until

HISTORIES = sorted(Path(__file__).parent.glob("history*.json"))


def read(path):
    return WorkflowHistory.from_json("recorded", path.read_text())


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.name)
async def test_a_recorded_history_replays(path):
    await Replayer(workflows=[workflow.ThreadWorkflow]).replay_workflow(read(path))


async def test_a_change_to_the_workflow_would_be_noticed(monkeypatch):
    monkeypatch.setattr(workflow.ThreadWorkflow, "_queue_expiry_if_due", lambda self: None)
    with pytest.raises(NondeterminismError):
        await Replayer(workflows=[workflow.ThreadWorkflow]).replay_workflow(read(HISTORIES[0]))


async def test_recorded_jobs_are_read():
    agent = build([])
    signals = [event.workflow_execution_signaled_event_attributes for event in read(HISTORIES[0]).events]
    payloads = [signal.input.payloads[0] for signal in signals if signal.signal_name == "send"]
    message, answer, *_ = await DataConverter.default.decode(payloads, [Job] * len(payloads))

    assert read_input(agent, message.input)["messages"][0].text == "Go"
    assert read_config(message.settings) == CONFIG
    assert read_context(agent, message.settings) == {"user": "ada"}
    assert list(read_input(agent, answer.input).resume.values()) == [{"type": "approve"}]


async def record(server):
    """A message, an approval, an expiry, a cancellation, and the idle end."""
    workflow.IDLE_SECONDS = 1
    cluster = Cluster(await Client.connect(server.address, identity="recorder"))
    agent = build(Bank().tools, [call("a")], [call("b")], middleware=[gate()])
    async with cluster.serving(agent, question_timeout=timedelta(seconds=1)) as client:
        paused = await client.ainvoke(GO, CONFIG, context={"user": "ada"})
        await client.ainvoke(approve(paused), CONFIG)
        await until(lambda: not agent.get_state(CONFIG).next)
        await client.acancel(CONFIG)
        await client.ainvoke(None, CONFIG)
        await cluster.workflow(client).result()
        return await cluster.workflow(client).fetch_history()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, TemporalServer(Path(folder)) as temporal:
        history = asyncio.run(record(temporal))
    Path(sys.argv[1]).write_text(json.dumps(history.to_json_dict(), indent=1) + "\n")
