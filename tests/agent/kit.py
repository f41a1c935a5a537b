"""Models, tools and shorthands for tests that pause, crash or resume a thread."""

from toolcall import AIMessage, BaseChatModel, ToolMessage, tool
from toolcall.agent import Command, InMemorySaver, PostgresSaver, SqliteSaver, ToolRuntime, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware

CONFIG = {"configurable": {"thread_id": "t"}}
GO = {"messages": "Go"}


class Crash(BaseException):
    """Ends a run with no outcome for the attempt, as the death of its process would."""


class Plan(BaseChatModel):
    """Chooses its reply by how many the history has, so a new process carries on where another stopped."""

    def __init__(self, *replies):
        self.replies = replies

    def _generate(self, messages, **options):
        turn = sum(isinstance(message, AIMessage) for message in messages)
        if turn < len(self.replies):
            return AIMessage(tool_calls=self.replies[turn])
        return AIMessage("Done")


class Bank:
    """Tools that note each effect in `paid`. `faults` are raised, in turn, just after one."""

    def __init__(self, *faults, **settings):
        self.paid = []
        self.keys = []
        faults = iter(faults)

        @tool(**settings)
        def pay(amount: int, memo: str = "", *, runtime: ToolRuntime) -> str:
            """Pay."""
            self.paid.append(amount)
            self.keys.append(runtime.idempotency_key)
            fault = next(faults, None)
            if fault:
                raise fault
            return f"paid {amount}"

        @tool
        def note(amount: int) -> str:
            """Note."""
            self.paid.append(f"note {amount}")
            return "noted"

        self.pay = pay
        self.note = note
        self.tools = [pay, note]


def call(id, amount=1, name="pay"):
    return {"name": name, "args": {"amount": amount}, "id": id}


def call_to(name, id="a", **args):
    return {"name": name, "args": args, "id": id}


def delegate(name="inner", id="o", task="Pay"):
    return call_to(name, id, task=task)


def subagent(tools, *replies, name="inner", **settings):
    return create_agent(Plan(*replies), tools, name=name, **settings)


def build(tools, *replies, saver=None, **settings):
    saver = saver or InMemorySaver()
    return create_agent(Plan(*replies), tools, checkpointer=saver, **settings)


def gate(mode="batched", name="gate", **config):
    middleware = HumanInTheLoopMiddleware({"pay": config or True}, interrupt_mode=mode)
    middleware.name = name
    return middleware


def decide(type, call_id, **fields):
    return Command(resume={"type": type, "tool_call_id": call_id, **fields})


def answer(state, value):
    """Answers the one pending question by its id."""
    return Command(resume={asked(state).id: value})


def approve(state):
    return answer(state, {"type": "approve"})


def results(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


def asked(state):
    (pending,) = state["__interrupt__"]
    return pending


def opened(database, **settings):
    if database.startswith("postgres"):
        return PostgresSaver(database, **settings)
    return SqliteSaver(database, **settings)
