"""Runs a second on Temporal for one, two and three workers, and what one run costs. Needs Linux, and `temporal`.

    python benchmarks/temporal.py POSTGRES_URL [--seconds 4] [--rounds 3]

A run is a message on a new thread, a model call, a tool and a final reply. The tables are in a schema of their own.

Counts come first, each the median of 3 runs on an idle system. They include the closing of the idle workflow.

Each row of timings has a new development server, which keeps its data in memory, and new worker processes. One client
keeps twice as many runs in flight as there are slots. After a round to warm up, a figure is the median of the rounds,
with their range. At the default size a row ends before any workflow has been idle for a minute, so no closing is timed.
PostgreSQL's CPU time is that of these connections' processes, and is shown only if the server is on this machine.
"""

import argparse
import asyncio
import os
import runpy
import signal
import statistics
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import psycopg
from psycopg.conninfo import make_conninfo
from temporalio.client import Client
from temporalio.runtime import MetricBuffer, Runtime, TelemetryConfig

from toolcall import AIMessage, BaseChatModel, tool
from toolcall.agent import PostgresSaver, create_agent
from toolcall.agent.temporal import AgentClient, create_worker, workflow
from toolcall.agent.threads.savers.postgres_client.database import Database
from toolcall.agent.threads.savers.postgres_client.locks import Locks

processes = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples/temporal/processes.py")))

NAME = "benchmark"
SLOTS = 10
SLOW_MODEL_SECONDS = 0.5
COUNTED_RUNS = 3
IDLE_RUNS = 20
ROWS_WRITTEN = (
    "SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0)::int FROM pg_stat_xact_user_tables"
    " WHERE schemaname = current_schema()"
)


# The workload


@tool
def look_up(number: int) -> str:
    """Look a record up."""
    return f"Record {number}."


class Script(NamedTuple):
    """How long each model call takes, how many of the replies call tools, and how many calls each of those makes."""

    seconds: float = 0
    tool_steps: int = 1
    calls: int = 1


class Model(BaseChatModel):
    def __init__(self, script):
        self.script = script

    def _generate(self, messages, **options):
        if sum(message.type == "ai" for message in messages) == self.script.tool_steps:
            return AIMessage("Done.")
        return AIMessage(tool_calls=[{"name": "look_up", "args": {"number": n}} for n in range(self.script.calls)])

    async def _agenerate(self, messages, **options):
        await asyncio.sleep(self.script.seconds)
        return self._generate(messages)


@contextmanager
def open_agent(url, script):
    with PostgresSaver(url) as saver:
        yield create_agent(Model(script), [look_up], checkpointer=saver)


async def run_once(caller):
    """Make one run through an agent or an `AgentClient`, and return its config."""
    config = {"configurable": {"thread_id": uuid.uuid4().hex}}
    state = await caller.ainvoke({"messages": "Look it up."}, config)
    assert state["messages"][-1].text == "Done."
    return config


async def serve(address, model_seconds):
    """Be a worker's process, until SIGTERM."""
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    temporal = await Client.connect(address)
    with open_agent(os.environ["DATABASE_URL"], Script(float(model_seconds))) as agent:
        async with create_worker(temporal, {NAME: agent}, task_queue=NAME, max_concurrent_activities=SLOTS):
            print("ready", flush=True)
            await stop.wait()


class Schema:
    """A schema that is dropped afterwards. Its connections are named by role, so that the server tells them apart."""

    def __init__(self, url):
        self._url = url
        self._name = f"benchmark_{uuid.uuid4().hex[:12]}"

    def __enter__(self):
        self._admin = psycopg.connect(self._url, autocommit=True)
        self._admin.execute(f"CREATE SCHEMA {self._name}")
        return self

    def __exit__(self, *_):
        with self._admin:
            self._admin.execute(f"DROP SCHEMA {self._name} CASCADE")

    def url(self, role):
        return make_conninfo(self._url, options=f"-csearch_path={self._name}", application_name=f"{self._name} {role}")

    def backends(self, role=""):
        """Return the server's process id for each open connection of a role, or of all."""
        statement = "SELECT pid FROM pg_stat_activity WHERE starts_with(application_name, %s)"
        return [pid for (pid,) in self._admin.execute(statement, [f"{self._name} {role}"])]

    def is_local(self):
        name = Path(f"/proc/{self._admin.info.backend_pid}/comm")
        return name.exists() and name.read_text().strip() == "postgres"


# Counts


@contextmanager
def counting_postgres():
    """Yield a list that gets a `Counter` for each transaction. The server says what was written, triggers included."""
    tallies = []
    transaction = Database.transaction
    execute_on_lock_connection = Locks._execute

    @contextmanager
    def counted_transaction(database):
        with transaction(database) as query:
            [(rows_before,)] = query(ROWS_WRITTEN)
            yield query
            [(rows_after,)] = query(ROWS_WRITTEN)
            [(transaction_id, name)] = query("SELECT txid_current_if_assigned(), current_setting('application_name')")
        kind = "read" if transaction_id is None else "write"
        role = name.split()[-1]
        tally = {f"PostgreSQL {kind} transactions, {role}": 1, "PostgreSQL rows written": rows_after - rows_before}
        tallies.append(Counter(tally))

    def counted_execute(locks, *arguments):
        tallies.append(Counter({"PostgreSQL round trips for locks": 1}))
        return execute_on_lock_connection(locks, *arguments)

    with patch.object(Database, "transaction", counted_transaction), patch.object(Locks, "_execute", counted_execute):
        yield tallies


def count_rpcs(metrics):
    """Return the calls that Temporal's SDK has completed since this was last asked."""
    counts = Counter()
    for update in metrics.retrieve_updates():
        if update.metric.name in ("temporal_request", "temporal_long_request"):
            counts["Temporal RPCs"] += update.value
            counts[f"Temporal RPCs: {update.attributes['operation']}"] += update.value
    return counts


async def count_run(schema, address, script, **client_settings):
    """Return what one run costs, with its worker and its client in this process."""
    metrics = MetricBuffer(100_000)
    temporal = await Client.connect(address, runtime=Runtime(telemetry=TelemetryConfig(metrics=metrics)))
    observer = await Client.connect(address)
    queue = uuid.uuid4().hex
    samples = []
    with (
        open_agent(schema.url("worker"), script) as agent,
        open_agent(schema.url("client"), script) as client_agent,
        counting_postgres() as tallies,
        patch.object(workflow, "IDLE_SECONDS", 0.5),
    ):
        client = AgentClient(temporal, NAME, client_agent, task_queue=queue, **client_settings)
        async with create_worker(temporal, {NAME: agent}, task_queue=queue):
            for _ in range(1 + COUNTED_RUNS):
                handle = observer.get_workflow_handle(client.workflow_id(await run_once(client)))
                await handle.result()
                history = await handle.fetch_history()
                sample = sum(tallies, count_rpcs(metrics))
                sample["Temporal history events"] = len(history.events)
                samples.append(sample)
                tallies.clear()
    warm = samples[1:]
    return {name: statistics.median(sample[name] for sample in warm) for name in sum(warm, Counter())}


async def print_counts(schema):
    with processes.temporal_server() as (address, _):
        one_run = Counter(await count_run(schema, address, Script()))
        two_calls = Counter(await count_run(schema, address, Script(calls=2)))
        two_steps = Counter(await count_run(schema, address, Script(tool_steps=2)))
        slow = Counter(await count_run(schema, address, Script(seconds=2), heartbeat_timeout=timedelta(seconds=1)))

    print(f"{'':54}{'one run':>9}{'+ model step':>14}{'+ tool call':>13}{'4 s run*':>10}")
    for name in sorted(one_run + two_calls + two_steps + slow):
        # Both have two tool calls, so they differ by one model step.
        model_step = two_steps[name] - two_calls[name]
        tool_call = two_calls[name] - one_run[name]
        print(f"{name:54}{one_run[name]:9}{model_step:14}{tool_call:13}{slow[name]:10}")
    print("* With a heartbeat_timeout of 1 s, to show what grows with time.")


# Timings


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = fields[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def cpu_by_role(schema, pids_by_role):
    pids_by_role = {**pids_by_role, "client": [os.getpid()]}
    if schema.is_local():
        pids_by_role["PostgreSQL"] = schema.backends()
    return {role: sum(map(cpu_seconds, pids)) for role, pids in pids_by_role.items()}


def spread(values):
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


async def print_throughput(caller, in_flight, schema, pids_by_role, size):
    finished = 0
    is_over = False

    async def keep_running():
        nonlocal finished
        while not is_over:
            await run_once(caller)
            finished += 1

    rates = []
    async with asyncio.TaskGroup() as tasks:
        for _ in range(in_flight):
            tasks.create_task(keep_running())
            # This is the round to warm up. Runs that all started at once would end in waves, and skew the rounds.
            await asyncio.sleep(size.seconds / in_flight)
        warm_up_runs = finished
        cpu_before = cpu_by_role(schema, pids_by_role)
        for _ in range(size.rounds):
            start = time.perf_counter()
            finished_before = finished
            await asyncio.sleep(size.seconds)
            rates.append((finished - finished_before) / (time.perf_counter() - start))
        cpu_after = cpu_by_role(schema, pids_by_role)
        runs = finished - warm_up_runs
        is_over = True

    if not runs:
        sys.exit("No run finished in time. Give more --seconds.")
    cpu = [f"{role} {1000 * (cpu_after[role] - cpu_before[role]) / runs:.1f}" for role in cpu_after]
    # A pool keeps what it has opened, so these are the most that each has had.
    connections = [f"client {len(schema.backends('client'))}"]
    for number in range(len(pids_by_role.get("workers", ()))):
        connections.append(f"worker {len(schema.backends(f'worker {number}'))}")
    print(f"  runs a second: {spread(rates)}")
    print(f"  CPU ms a run:  {', '.join(cpu)}")
    print(f"  connections:   {', '.join(connections)}")


async def print_latency(caller):
    await run_once(caller)
    milliseconds = []
    for _ in range(IDLE_RUNS):
        start = time.perf_counter()
        await run_once(caller)
        milliseconds.append(1000 * (time.perf_counter() - start))
    print(f"  ms for one run on an idle system: {spread(milliseconds)}")


async def time_without_temporal(schema, size):
    print(f"\nInstant model, plain ainvoke in the client's process, {SLOTS} runs at once")
    with open_agent(schema.url("client"), Script()) as agent:
        await print_latency(agent)
        await print_throughput(agent, SLOTS, schema, {}, size)


async def time_workers(schema, worker_count, model_seconds, size):
    model = f"Model that waits {model_seconds} s" if model_seconds else "Instant model"
    print(f"\n{model}, workers: {worker_count}, with {SLOTS} slots each")
    with ExitStack() as stack:
        address, server = stack.enter_context(processes.temporal_server())
        command = [sys.executable, __file__, "worker", address, str(model_seconds)]
        workers = []
        for number in range(worker_count):
            environment = {**os.environ, "DATABASE_URL": schema.url(f"worker {number}")}
            workers.append(stack.enter_context(processes.running(command, env=environment, stdout=subprocess.PIPE)))
        for worker in workers:
            if not worker.stdout.readline():
                sys.exit("A worker did not start.")

        agent = stack.enter_context(open_agent(schema.url("client"), Script()))
        client = AgentClient(await Client.connect(address), NAME, agent, task_queue=NAME)
        if worker_count == 1 and not model_seconds:
            await print_latency(client)
        pids_by_role = {"workers": [worker.pid for worker in workers], "Temporal": [server.pid]}
        await print_throughput(client, 2 * SLOTS * worker_count, schema, pids_by_role, size)


async def measure(arguments):
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
    with Schema(arguments.postgres_url) as schema:
        await print_counts(schema)
        await time_without_temporal(schema, arguments)
        for model_seconds in (0, SLOW_MODEL_SECONDS):
            for worker_count in (1, 2, 3):
                await time_workers(schema, worker_count, model_seconds, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("postgres_url")
    parser.add_argument("--seconds", type=float, default=4, help="the length of a round")
    parser.add_argument("--rounds", type=int, default=3)
    processes.treat_signals_as_ctrl_c()
    asyncio.run(measure(parser.parse_args()))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["worker", address, model_seconds]:
            asyncio.run(serve(address, model_seconds))
        case _:
            main()
