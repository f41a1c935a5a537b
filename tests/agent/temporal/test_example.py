"""Runs examples/temporal as a user would. It asserts its own results."""

import os
import re
import runpy
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from toolcall.agent import InMemorySaver

from ..kit import CONFIG, answer, approve, asked
from .server import require_temporal

RUN = Path(__file__).parents[3] / "examples/temporal/run.py"
SECONDS = 150


@contextmanager
def example(folder, *arguments, **variables):
    environment = {**os.environ, "TMPDIR": str(folder), **variables}
    command = [sys.executable, "-u", RUN, *arguments]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_until(process, text):
    output = ""
    while text not in output:
        line = process.stdout.readline()
        assert line, output
        output += line
    return output


def assert_nothing_is_left(output, folder):
    process_ids = re.findall(r"as process (\d+)", output)
    assert len(process_ids) == 3
    for process_id in process_ids:
        with pytest.raises(ProcessLookupError):
            os.kill(int(process_id), 0)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_story_is_told(database, tmp_path, request):
    require_temporal()
    arguments = [request.getfixturevalue("postgres_url")] if database == "postgres" else []
    with example(tmp_path, *arguments) as process:
        output, _ = process.communicate(timeout=SECONDS)

    assert process.returncode == 0, output
    (killed,) = re.findall(r"Killed worker (\d+)", output)
    (payer,) = re.findall(r"tools: Worker (\d+) paid", output)
    assert payer != killed
    assert output.count("waiting for approval") == 2
    assert "model: I did not pay it." in output
    assert_nothing_is_left(output, tmp_path)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_stopping_it_leaves_nothing_behind(signal_number, tmp_path):
    require_temporal()
    with example(tmp_path) as process:
        output = read_until(process, "waiting for approval")
        process.send_signal(signal_number)
        rest, _ = process.communicate(timeout=SECONDS)

    assert process.returncode == 1
    assert "Stopped." in rest
    assert_nothing_is_left(output, tmp_path)


def test_a_failure_leaves_nothing_behind(tmp_path):
    require_temporal()
    with example(tmp_path) as process:
        output = read_until(process, "Started Temporal")
        (ledger,) = tmp_path.glob("*/ledger.txt")
        ledger.write_text("A payment that nobody approved\n")
        output += process.stdout.read()

    assert process.returncode == 1
    assert "AssertionError" in output
    assert_nothing_is_left(output, tmp_path)


def test_without_temporal_it_says_how_to_install_it(tmp_path):
    with example(tmp_path, PATH=str(tmp_path)) as process:
        output, _ = process.communicate(timeout=SECONDS)

    assert process.returncode == 1
    assert "brew install temporal" in output
    assert "Traceback" not in output


def test_a_payment_in_doubt_never_expires_and_is_not_denied(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(RUN.parent)
    worker = runpy.run_path(str(RUN.with_name("worker.py")))
    del sys.modules["invoices"]
    agent = worker["create_payables"](InMemorySaver(), tmp_path)  # A folder cannot be written to, so the tool raises.
    with pytest.raises(OSError):
        agent.invoke(approve(agent.invoke({"messages": "Pay Contoso 75"}, CONFIG)), CONFIG)
    in_doubt = agent.invoke(None, {**CONFIG, "confirm_retries": True})

    assert worker["time_to_answer"](asked(in_doubt)) is None
    assert "do not know" in agent.invoke(answer(in_doubt, {"type": "reject"}), CONFIG)["messages"][-1].text
