"""The order in which hooks run, and jumps."""

import pytest

from toolcall import HumanMessage
from toolcall.agent import (
    Command,
    GraphRecursionError,
    InMemorySaver,
    create_agent,
)
from toolcall.agent.middleware import (
    AgentMiddleware,
    before_model,
    filter_message,
    hook_config,
)
from toolcall.testing import ScriptedModel

from ..driving import THREAD, add, as_kind, calls, every_way, run, sync_and_async, texts
from .support import adding

STATE_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")


def tracer(name, log, kind="def", prefix="", jumps=None):
    """Middleware with every hook. Each of `jumps` is taken once."""
    jumps = dict(jumps or {})

    def state_hook(hook):
        def note(self, state, runtime):
            log.append(f"{name}.{hook}")
            return {"jump_to": jumps.pop(hook)} if hook in jumps else None

        return hook_config(can_jump_to=["end", "model", "tools"])(as_kind(kind, note))

    def wrapper(what):
        def sync(self, request, handler):
            log.append(f"{name}>{what}")
            result = handler(request)
            log.append(f"{name}<{what}")
            return result

        async def twin(self, request, handler):
            log.append(f"{name}>{what}")
            result = await handler(request)
            log.append(f"{name}<{what}")
            return result

        return sync if kind == "def" else twin

    hooks = {hook: state_hook(hook) for hook in STATE_HOOKS} | {f"wrap_{w}_call": wrapper(w) for w in ("model", "tool")}
    return type(name, (AgentMiddleware,), {prefix + hook: function for hook, function in hooks.items()})()


@every_way
@pytest.mark.parametrize("a", ["def", "async"])
@pytest.mark.parametrize(("b", "prefix"), [("def", ""), ("async", ""), ("async", "a")])
def test_hook_order(way, a, b, prefix):
    log = []
    state = run(create_agent(adding(), [add], middleware=[tracer("A", log, a), tracer("B", log, b, prefix)]), way)
    turn = "A.before_model B.before_model A>model B>model B<model A<model B.after_model A.after_model"
    assert " ".join(log) == (
        f"A.before_agent B.before_agent {turn} A>tool B>tool B<tool A<tool {turn} B.after_agent A.after_agent"
    )
    assert texts(state) == ["Hi", "", "3", "3"]


@sync_and_async
@pytest.mark.parametrize(
    ("owner", "hook", "to", "then"),
    [
        ("A", "before_agent", "end", "B.after_agent A.after_agent"),
        ("A", "before_model", "end", "B.after_agent A.after_agent"),
        ("B", "before_model", "model", "A.before_model B.before_model"),
        ("B", "after_model", "end", "B.after_agent A.after_agent"),
        ("B", "after_model", "model", "A.before_model B.before_model"),
        ("B", "after_model", "tools", "A>tool B>tool"),
        ("B", "after_agent", "model", "A.before_model B.before_model"),
        ("B", "after_agent", "end", ""),
    ],
)
def test_a_jump_skips_the_rest_of_its_phase(way, owner, hook, to, then):
    log = []
    middleware = [tracer(name, log, jumps={hook: to} if name == owner else None) for name in "AB"]
    run(create_agent(ScriptedModel([calls("add", a=1, b=2), "3", "4"]), [add], middleware=middleware), way)
    assert log[log.index(f"{owner}.{hook}") + 1 :][:2] == then.split()


@sync_and_async
@pytest.mark.parametrize("given", [Command(goto="__end__"), Command(update={"jump_to": "end"})])
def test_a_hook_can_jump_by_command(way, given):
    stop = before_model(can_jump_to=["end"])(lambda state, runtime: given)
    assert texts(run(create_agent(ScriptedModel(), middleware=[stop]), way)) == ["Hi"]


@sync_and_async
def test_hooks_that_jump_for_ever_are_stopped(way):
    spin = before_model(can_jump_to=["model"])(lambda state, runtime: {"jump_to": "model"})
    with pytest.raises(GraphRecursionError):
        run(create_agent(ScriptedModel(), middleware=[spin]), way, config={"recursion_limit": 5})


@sync_and_async
def test_notes_layers_and_filters(way):
    log = []

    class Counter(AgentMiddleware):
        def after_agent(self, state, runtime):
            for notes in (runtime.notes(self, "thread"), runtime.notes(self, "run")):
                notes["runs"] = notes.get("runs", 0) + 1
                log.append(notes["runs"])

    @filter_message
    def hide(message, runtime):
        return HumanMessage("***") if isinstance(message, HumanMessage) else None

    agent = create_agent(ScriptedModel(["a", "b"]), middleware=[Counter(), hide], checkpointer=InMemorySaver())
    run(agent, way, config=THREAD)
    state = run(agent, way, config=THREAD)
    assert log == [1, 1, 2, 1]
    assert list(state) == ["messages"]
    assert texts(state) == ["***", "a", "***", "b"]
    inner = tracer("A", log)
    outer = tracer("B", log)
    inner.tool_layer = 2
    run(create_agent(adding(), [add], middleware=[inner, outer]), way)
    assert [entry for entry in log if ">tool" in str(entry)] == ["B>tool", "A>tool"]
