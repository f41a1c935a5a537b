"""Real worker processes for test_processes.py, forked from this one, which has no threads. Prints what it saw."""

import itertools
import json
import multiprocessing
import os
import random
import signal
import sys
import threading
import traceback
from collections import Counter
from pathlib import Path

from toolcall import tool
from toolcall.agent import Command, InMemorySaver, ResumeError, ThreadBusyError, ToolRuntime, create_agent

from ..kit import CONFIG, GO, Bank, Plan, build, call, decide, gate, opened, results

fork = multiprocessing.get_context("fork")
AGENT_PACKAGE = "toolcall.agent."
# Chosen by package, so that no move or split of a file can take its lines out of the test.
WAYS_IN = ("toolcall.agent.ag_ui", "toolcall.agent.cli", "toolcall.agent.compat")
SAVERS = "toolcall.agent.threads.savers"
AMOUNTS = [1, 2, 3, 4, 5, 6]


def write(path, line):
    with open(path, "a") as file:
        file.write(json.dumps(line) + "\n")


def read(path):
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_text().splitlines()]


def in_process(work, *args):
    def guarded():
        try:
            work(*args)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    process = fork.Process(target=guarded)
    process.start()
    return process


def finished(process):
    process.join()
    return process.exitcode


def shop(saver, ledger):
    """Six payments: alone, side by side, behind approval, and in a nested agent."""

    @tool
    def pay(amount: int, runtime: ToolRuntime) -> str:
        """Pay."""
        effect = ["paid", amount, runtime.idempotency_key]
        write(ledger, effect)
        return f"paid {amount}"

    big = gate(when=lambda request: request.tool_call["args"]["amount"] in (4, 6))
    inner = create_agent(Plan([call("e", 5)], [call("f", 6)]), [pay], middleware=[big], name="inner")
    delegate = {"name": "inner", "args": {"task": "Pay"}, "id": "o"}
    replies = [call("a", 1)], [call("b", 2), call("c", 3)], [call("d", 4)], [delegate]
    return build([pay, inner.as_tool()], *replies, saver=saver, middleware=[big])


def drive(agent, config, ledger, honest):
    """Finish a thread from wherever it is. A reviewer who is not `honest` runs every call in doubt again."""
    input = None if agent.get_state(config).values else GO
    while True:
        for update in agent.stream(input, config):
            tools_update = update.get("tools") or {}
            for message in tools_update.get("messages", ()):
                write(ledger, ["result", message.text])
        pending = agent.get_state(config).interrupts
        if not pending:
            return
        answers = {question.id: review(question, ledger, honest) for question in pending}
        input = Command(resume=answers)


def review(question, ledger, honest):
    if question.value.get("type") == "tool_in_doubt":
        amount = question.value["args"]["amount"]
        write(ledger, ["doubt", amount])
        was_paid = any(line[:2] == ["paid", amount] for line in read(ledger))
        if honest and was_paid:
            return {"type": "respond", "message": f"paid {amount}"}
    return {"type": "approve"}


def traced(on_line):
    """Call `on_line` with the place before each line that the agent package or the tool runs."""

    def trace(frame, event, _):
        module = frame.f_globals.get("__name__", "")
        in_agent = module.startswith(AGENT_PACKAGE) and not module.startswith(WAYS_IN)
        in_tool = module == __name__ and frame.f_code.co_name == "pay"
        if not in_agent and not in_tool:
            return None
        if event == "line":
            on_line(f"{frame.f_code.co_name} {module}:{frame.f_lineno}")
        return trace

    threading.settrace(trace)
    sys.settrace(trace)


def work(database, ledger, thread, honest=True, on_line=None):
    agent = shop(opened(database), ledger)
    config = {"configurable": {"thread_id": thread}}
    if on_line:
        traced(on_line)
    drive(agent, config, ledger, honest)
    sys.settrace(None)
    write(ledger, ["final", results(agent.get_state(config).values)])


def kill_at(place, visit):
    visits = itertools.count()

    def on_line(here):
        if here == place and next(visits) == visit:
            os.kill(os.getpid(), signal.SIGKILL)

    return on_line


def survey(database, folder):
    places = []
    work(database, folder / "survey", "survey", on_line=places.append)
    write(folder / "places", places.copy())


def choose(places, count):
    """Return points to kill at, each a place and which visit to it, the most telling first.

    Up to a third are in the tool. Then come one in each package, one between each two uses of the database, and one
    on each line of the library.
    """
    rng = random.Random(6)
    lines = sorted(set(places))

    tool_lines = [place for place in lines if place.startswith("pay ")]
    in_tool = list(itertools.product(tool_lines, range(len(AMOUNTS))))
    some_in_tool = rng.sample(in_tool, min(len(in_tool), count // 3))

    on_each_line = []
    for place in lines:
        if AGENT_PACKAGE in place:
            # How often a line runs can depend on how parallel calls interleave, so the last few visits are left out.
            visits = max(1, places.count(place) * 3 // 4)
            on_each_line.append((place, rng.randrange(visits)))
    rng.shuffle(on_each_line)

    # Several of each, since a worker does not reach every line that the survey did, such as those that make the tables.
    by_package = {}
    for place, visit in on_each_line:
        by_package.setdefault(package_of(place), []).append((place, visit))
    in_each_package = [points[turn] for turn in range(3) for points in by_package.values() if turn < len(points)]

    in_each_gap = [rng.choice(gap) for gap in gaps_between_database_uses(places)]
    rng.shuffle(in_each_gap)

    points = [*some_in_tool, *in_each_package, *in_each_gap, *on_each_line]
    return list(dict.fromkeys(points))


def gaps_between_database_uses(places):
    """Group a run's points by what is stored at the time, since that is all that the next worker finds."""
    visits = Counter()
    gaps = [[]]
    for place in places:
        if package_of(place) == SAVERS:
            gaps.append([])
        elif AGENT_PACKAGE in place:
            gaps[-1].append((place, visits[place]))
        visits[place] += 1
    return [gap for gap in gaps if gap]


def package_of(place):
    """Return "toolcall.agent.loop" for a place such as "step toolcall.agent.loop.run:12"."""
    _, location = place.split()
    module, _ = location.split(":")
    package, _, _ = module.rpartition(".")
    return package


def kills(database, folder, count):
    assert finished(in_process(survey, database, folder)) == 0
    report = []
    (places,) = read(folder / "places")
    for number, point in enumerate(choose(places, count)):
        ledger = folder / f"ledger-{number}"
        honest = number % 2 == 0
        status = finished(in_process(work, database, ledger, str(number), honest, kill_at(*point)))
        assert status in (0, -signal.SIGKILL)
        if status:
            write(ledger, ["killed"])
            assert finished(in_process(work, database, ledger, str(number), honest)) == 0, point
            report.append({"point": point, "package": package_of(point[0]), "honest": honest, "ledger": read(ledger)})
        if len(report) == count:
            break
    return report


def approvals(database, folder, count):
    ledger = folder / "ledger"
    barrier = fork.Barrier(count)

    def send(input, config):
        agent = shop(opened(database), ledger)
        barrier.wait()
        try:
            agent.invoke(input, config)
            write(ledger, ["accepted"])
        except (ThreadBusyError, ResumeError):
            write(ledger, ["refused"])

    # First each on a thread of its own, in a database that none of them has set up.
    starts = [in_process(send, GO, {"configurable": {"thread_id": n}}) for n in ["t", *range(1, count)]]
    assert list(map(finished, starts)) == [0] * count
    report = []
    for call_id in "df":
        ledger.unlink()
        senders = [in_process(send, decide("approve", call_id), CONFIG) for _ in range(count)]
        assert list(map(finished, senders)) == [0] * count
        report.append(read(ledger))
    return report


def orphan(database, folder, _):
    """Kill a worker whose tool has forked a child, and carry on while the child lives."""
    wait, release = os.pipe()

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        worker = os.getpid()
        if os.fork() == 0:
            os.close(release)
            os.kill(worker, signal.SIGKILL)
        os.read(wait, 1)
        os._exit(0)

    pid = os.fork()
    if pid == 0:
        build([pay], [call("a")], saver=opened(database)).invoke(GO, CONFIG)
    os.waitpid(pid, 0)
    with opened(database) as saver:
        state = build([pay], saver=saver).invoke(None, CONFIG)
        return state["__interrupt__"][0].value["type"]


if __name__ == "__main__":
    job, database, folder, count = sys.argv[1:]
    opened(database)  # Imports the driver, and connects to nothing.
    shop(InMemorySaver(), folder)
    build(Bank().tools, [call("a")], middleware=[gate()]).invoke(GO, CONFIG)
    __import__("filelock").FileLock  # noqa: B018
    assert threading.active_count() == 1
    jobs = {"kills": kills, "approvals": approvals, "orphan": orphan}
    report = jobs[job](database, Path(folder), int(count))
    print(json.dumps(report))
