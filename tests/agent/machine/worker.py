"""One process. It builds the agents anew, so that nothing but the database and the ledger outlives a command."""

import sqlite3
import threading
from contextlib import contextmanager

from toolcall.agent import AgentState, SqliteSaver, create_agent

from .bank import DELEGATION_TIMEOUT, payment_tool
from .layers import build_layers, labelled_gates, retries
from .ledger import Order
from .model import PlannedModel, delegate_name
from .plans import PAYMENT_TOOLS, Delegation, Team
from .teams import team_tool
from .versions import approval_settings

FUSE_MESSAGE = "the worker is dead"
FUSE = f"""
CREATE TABLE fuse (events_left INTEGER);
INSERT INTO fuse VALUES (NULL);
CREATE TRIGGER burn BEFORE INSERT ON toolcall_events BEGIN
    SELECT RAISE(ABORT, '{FUSE_MESSAGE}') FROM fuse WHERE events_left = 0;
    UPDATE fuse SET events_left = events_left - 1;
END;
"""


class Killed(BaseException):
    pass


class State(AgentState):
    remark: str


class Database:
    """A thread database with a fuse. Once that has burnt down, it is left as a killed process would leave it."""

    def __init__(self, path):
        self.saver = SqliteSaver(path)
        self.saver.list_threads()  # Makes the tables.
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._connection.execute("PRAGMA synchronous = OFF")
        self._connection.executescript(FUSE)

    def set_fuse(self, events_left):
        self._connection.execute("UPDATE fuse SET events_left = ?", [events_left])

    def close(self):
        self._connection.close()
        self.saver.close()


class Worker:
    def __init__(self, release, ledger, database, time):
        self.release = release
        self.ledger = ledger
        self.time = time
        self._database = database
        self._lock = threading.Lock()
        self._is_alive = True
        self._has_exited = threading.Event()
        self._payment_tools = []

    @contextmanager
    def while_alive(self):
        """Python cannot stop a thread, so a dead worker's threads are stopped here, before their effects."""
        with self._lock:
            if not self._is_alive:
                raise Killed
            yield

    def die(self):
        """Call this inside `while_alive`."""
        self._is_alive = False
        self._database.set_fuse(0)
        raise Killed

    def stall(self, seconds):
        self._has_exited.wait(seconds)

    def exit(self):
        with self._lock:
            self._is_alive = False
        self._has_exited.set()

    def build(self, plan, strict):
        # Every agent has these same tools, so a gate above covers them.
        self._payment_tools = [payment_tool(name, self, plan.has_timeouts) for name in PAYMENT_TOOLS]
        settings = approval_settings(strict)
        return self._agent(plan, "a", {}, checkpointer=self._database.saver, state_schema=State, **settings)

    def _agent(self, plan, path, gates_above, **settings):
        gates = gates_above | labelled_gates(plan, path)
        delegates = list(self._delegates(plan, path, gates))
        terms = Order(payee="", gates=gates, retries=retries(plan))
        return create_agent(
            PlannedModel(plan, path, terms, self),
            self._payment_tools + delegates,
            middleware=build_layers(plan, path, delegates, self.release, self.ledger.orders),
            name=path,
            **settings,
        )

    def _delegates(self, plan, path, gates):
        for turn, reply in enumerate(plan.replies):
            for position, call in enumerate(reply):
                name = delegate_name(path, turn, position)
                match call:
                    case Delegation(agent, has_timeout):
                        timeout = DELEGATION_TIMEOUT if has_timeout else None
                        yield self._agent(agent, name, gates).as_tool(timeout=timeout)
                    case Team(members):
                        numbered = enumerate(members)
                        agents = [self._agent(member, f"{name}m{number}", gates) for number, member in numbered]
                        yield team_tool(name, call, agents, self)
