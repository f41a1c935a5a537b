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
            if hook in jumps:
                return {"jump_to": jumps.pop(hook)}
            return None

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

    methods = {prefix + hook: state_hook(hook) for hook in STATE_HOOKS}
    methods[f"{prefix}wrap_model_call"] = wrapper("model")
    methods[f"{prefix}wrap_tool_call"] = wrapper("tool")
    middleware_class = type(name, (AgentMiddleware,), methods)
    return middleware_class()


@every_way
@pytest.mark.parametrize("a", ["def", "async"])
@pytest.mark.parametrize(("b", "prefix"), [("def", ""), ("async", ""), ("async", "a")])
def test_hook_order(way, a, b, prefix):
    log = []
    agent = create_agent(adding(), [add], middleware=[tracer("A", log, a), tracer("B", log, b, prefix)])
    state = run(agent, way)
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
    jumps = {owner: {hook: to}}
    middleware = [tracer(name, log, jumps=jumps.get(name)) for name in "AB"]
    model = ScriptedModel([calls("add", a=1, b=2), "3", "4"])
    agent = create_agent(model, [add], middleware=middleware)
    run(agent, way)
    jumped_at = log.index(f"{owner}.{hook}")
    assert log[jumped_at + 1 : jumped_at + 3] == then.split()


@sync_and_async
@pytest.mark.parametrize("given", [Command(goto="__end__"), Command(update={"jump_to": "end"})])
def test_a_hook_can_jump_by_command(way, given):
    stop = before_model(can_jump_to=["end"])(lambda state, runtime: given)
    agent = create_agent(ScriptedModel(), middleware=[stop])
    assert texts(run(agent, way)) == ["Hi"]


@sync_and_async
def test_hooks_that_jump_for_ever_are_stopped(way):
    spin = before_model(can_jump_to=["model"])(lambda state, runtime: {"jump_to": "model"})
    agent = create_agent(ScriptedModel(), middleware=[spin])
    with pytest.raises(GraphRecursionError):
        run(agent, way, config={"recursion_limit": 5})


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
        if isinstance(message, HumanMessage):
            return HumanMessage("***")
        return None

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
