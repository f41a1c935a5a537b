"""The harness in benchmarks/compare, with the two libraries that need no installing."""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from benchmarks import work
from benchmarks.compare.libraries import LIBRARIES, WORKLOADS
from benchmarks.compare.rounds import run_rounds, turn_order
from benchmarks.compare.table import print_table
from benchmarks.compare.tasks import task_for

ROOT = Path(__file__).parents[1]
BY_NAME = {library.name: library for library in LIBRARIES}
MEDIAN_AND_RANGE = re.compile(r"[\d,.]+ \([\d,.]+ to [\d,.]+\)")


@pytest.fixture(scope="module")
def url():
    with work.server() as url:
        yield url


def rows_of(table):
    header, _rule, *lines = table.splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in [header, *lines]]
    return {title: cells for title, *cells in rows}


def test_the_command_prints_every_cell():
    options = ["--no-install", "--libraries", "toolcall", "bare", "--rounds", "2", "--seconds", "0"]
    table = subprocess.check_output([sys.executable, "-m", "benchmarks.compare", *options], cwd=ROOT, text=True)

    header, toolcall, bare = rows_of(table).values()
    assert header == list(WORKLOADS)
    assert [bool(MEDIAN_AND_RANGE.fullmatch(cell)) for cell in toolcall + bare] == [True] * 10


def test_the_work_has_the_stated_sizes(url):
    task = task_for("call", url)
    assert len(task["tools"]) == 20
    assert len(task["messages"]) == 101
    assert len(task_for("agent", url)["expected"]["additions"]) == 50

    body = {"model": task_for("stream", url)["model"], "messages": [], "stream": True}
    response = httpx2.post(f"{url}/v1/chat/completions", json=body, trust_env=False)
    _empty, *deltas, _last = map(json.loads, re.findall(r'"arguments": ?("(?:\\.|[^"\\])*")', response.text))
    assert {len(delta) for delta in deltas} == {12}
    assert len(deltas) * 12 // 1000 == 38


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_wrong_answer_stops_the_run(url, workload, capfd):
    task = task_for(workload, url) | {"expected": "something else"}
    with pytest.raises(SystemExit, match=f"bare failed at {workload}"):
        run_rounds({BY_NAME["bare"]: sys.executable}, [task], rounds=1, seconds=0)
    assert f"Wrong answer for {workload}" in capfd.readouterr().err


def test_a_ratio_compares_times_from_the_same_round(capsys):
    libraries = [BY_NAME[name] for name in ("toolcall", "openai", "langchain", "bare")]
    timings = {
        ("toolcall", "live"): [10, 20, 500],
        ("openai", "live"): [50, 40, 3000],
        ("langchain", "live"): [2000],
        ("bare", "live"): [1, 1, 1],
    }
    print_table(libraries, ["live", "agent"], timings | {("toolcall", "agent"): [2], ("langchain", "agent"): [6]})

    rows = rows_of(capsys.readouterr().out)
    assert rows["`openai` SDK, typed methods"] == ["50.0 (40.0 to 3,000)", ""]
    assert rows["LangChain"][0] == "2,000 (once)"
    assert rows["Fastest peer ÷ toolcall"] == ["4.00 (2.00 to 5.00)", "3.00 (once)"]


def test_turns_alternate_and_a_slow_cell_has_only_one():
    libraries = [BY_NAME[name] for name in ("toolcall", "langchain", "litellm", "bare")]
    rounds = [[library.name for library in turn_order(libraries, "live", number)] for number in range(3)]
    assert rounds == [["toolcall", "langchain", "bare"], ["bare", "toolcall"], ["toolcall", "bare"]]
