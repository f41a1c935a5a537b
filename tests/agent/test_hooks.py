"""Middleware: order, jumps, handlers, overrides, earlier spellings and mistakes."""

import asyncio
import operator
from dataclasses import dataclass
from typing import Annotated, NotRequired

import pytest

from toolcall import AIMessage, HumanMessage, SystemMessage, ToolMessage, tool
from toolcall.agent import (
    AgentState,
    Command,
    GraphRecursionError,
    InMemorySaver,
    Runtime,
    ToolRuntime,
    create_agent,
    interrupt,
)
from toolcall.agent.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    after_agent,
    after_model,
    before_agent,
    before_model,
    dynamic_prompt,
    filter_message,
    hook_config,
    inline,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel

from .driving import THREAD, add, as_kind, calls, every_way, run, sync_and_async, texts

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


def adding():
    return ScriptedModel([calls("add", a=1, b=2), "3"])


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


@every_way
@pytest.mark.parametrize("times", [0, 1, 3])
def test_a_model_handler_may_be_called_any_number_of_times(way, times):
    @wrap_model_call
    def repeat(request, handler):
        return [AIMessage("own"), *(handler(request) for _ in range(times))][-1]

    model = ScriptedModel(["1", "2", "3"])
    assert texts(run(create_agent(model, middleware=[repeat]), way)) == ["Hi", str(times or "own")]
    assert len(model.requests) == times


@sync_and_async
@pytest.mark.parametrize("times", [0, 1, 3])
def test_a_tool_handler_may_be_called_any_number_of_times(way, times):
    ran = []

    @tool
    def count() -> int:
        """Count."""
        ran.append(1)
        return len(ran)

    @wrap_tool_call
    async def repeat(request, handler):
        own = ToolMessage("0", tool_call_id=request.tool_call["id"])
        return [own, *[await handler(request) for _ in range(times)]][-1]

    state = run(create_agent(ScriptedModel([calls("count"), "ok"]), [count], middleware=[repeat]), way)
    assert (texts(state)[2], len(ran)) == (str(times), times)


@sync_and_async
def test_an_override_lasts_for_one_call(way):
    @tool
    def extra() -> str:
        """Not one of the agent's."""
        return "extra ran"

    other, model = ScriptedModel([calls("extra", "add")]), ScriptedModel(["done"])

    @wrap_model_call
    def first_call(request, handler):
        if len(request.messages) > 1:
            return handler(request)
        assert request.system_prompt == "Usual"
        with pytest.raises(TypeError, match="model_settings"):
            request.override(temperature=0)
        changed = {"tools": [extra], "tool_choice": "extra", "model_settings": {"temperature": 0}}
        return handler(request.override(model=other, system_prompt="Other", messages=["Changed"], **changed))

    state = run(create_agent(model, [add], system_prompt=SystemMessage("Usual"), middleware=[first_call]), way)
    (first,), (second,) = other.requests, model.requests
    assert ([m.text for m in first.messages], first.tools) == (["Other", "Changed"], [extra])
    assert first.options == {"tool_choice": "extra", "temperature": 0}
    assert ([m.text for m in second.messages[:2]], second.tools, second.options) == (["Usual", "Hi"], [add], {})
    assert [(m.name, m.status) for m in state["messages"][2:4]] == [("extra", "success"), ("add", "error")]


@sync_and_async
@pytest.mark.parametrize("name", ["pay", "sandbox"])
def test_a_wrappers_tool_is_the_one_that_runs_after_a_pause(way, name):
    live = tool("pay", description="Pay.")(lambda: "live")
    sandbox = tool(name, description="Pretend.")(lambda: f"sandbox {interrupt('Sure?')}")
    swap = wrap_model_call(lambda request, handler: handler(request.override(tools=[sandbox])))
    agent = create_agent(ScriptedModel([calls(name), "ok"]), [live], middleware=[swap], checkpointer=InMemorySaver())
    run(agent, way, config=THREAD)
    assert texts(run(agent, way, Command(resume="yes"), THREAD))[2] == "sandbox yes"


@sync_and_async
def test_a_pause_passes_through_a_task_group(way):
    @wrap_tool_call
    async def grouped(request, handler):
        async with asyncio.TaskGroup() as group:
            task = group.create_task(handler(request))
        return task.result()

    ask = tool("ask", description="Ask.")(lambda: interrupt("Sure?"))
    agent = create_agent(ScriptedModel([calls("ask")]), [ask], middleware=[grouped], checkpointer=InMemorySaver())
    assert run(agent, way, config=THREAD)["__interrupt__"][0].value == "Sure?"


@sync_and_async
def test_a_wrappers_update_is_that_of_its_last_try(way):
    class State(AgentState):
        seen: Annotated[list, operator.add]

    @wrap_model_call
    def twice(request, handler):
        handler(request)
        return ExtendedModelResponse(handler(request), Command(update={"seen": ["outer"]}))

    @wrap_model_call(state_schema=State)
    def note(request, handler):
        response = handler(request)
        return ExtendedModelResponse(response, Command(update={"seen": [response.result[0].text]}))

    assert run(create_agent(ScriptedModel(["1", "2"]), middleware=[twice, note]), way)["seen"] == ["2", "outer"]


@dataclass
class User:
    name: str


@sync_and_async
def test_typed_dataclass_middleware(way):
    class State(AgentState):
        seen: NotRequired[str]

    @tool
    def who(runtime: ToolRuntime[User, State]) -> str:
        """Say who is asking."""
        return f"{runtime.context.name} {runtime.state['seen']}"

    @dataclass
    class Greeter(AgentMiddleware[State, User, None]):
        name: str
        tools: list
        word: str
        state_schema = State

        def before_model(self, state: State, runtime: Runtime[User]):
            return {"seen": state.get("seen", "") + self.word}

        def wrap_model_call(self, request: ModelRequest[User], handler):
            assert isinstance(request.runtime, Runtime)
            return handler(request)

        def wrap_tool_call(self, request, handler):
            assert isinstance(request.runtime, ToolRuntime)
            return handler(request)

    class Named(AgentMiddleware[State, User]):
        def __init__(self):
            self.name = "mine"

    middleware = [Greeter("one", [who], "a"), Greeter("two", [], "b"), Named()]
    agent = create_agent(ScriptedModel([calls("who"), "ok"]), middleware=middleware, context_schema=User)
    assert texts(run(agent, way, context={"name": "Amy"}))[2] == "Amy ab"
    assert [item.name for item in (*middleware, type("Plain", (AgentMiddleware,), {})())][2:] == ["mine", "Plain"]


@sync_and_async
def test_twins_are_chosen_by_the_call_unless_a_subclass_replaces_one(way):
    class Both(AgentMiddleware):
        def before_agent(self, state, runtime):
            return {"messages": "invoke"}

        async def abefore_agent(self, state, runtime):
            return {"messages": "ainvoke"}

    class Stricter(Both):
        def before_agent(self, state, runtime):
            return {"messages": "stricter"}

    assert texts(run(create_agent(ScriptedModel(["ok"]), middleware=[Both(), Stricter()]), way))[1:3] == [
        way,
        "stricter",
    ]


@every_way
def test_a_def_wrapper_may_hand_over_to_an_async_one(way):
    class Retry(AgentMiddleware):
        @inline
        async def wrap_model_call(self, request, handler):
            try:
                return await handler(request)
            except OSError:
                await request.runtime.sleep(0)
                return await handler(request)

    class Mine(Retry):
        def wrap_model_call(self, request, handler):
            return super().wrap_model_call(request, handler)

    assert texts(run(create_agent(ScriptedModel([OSError(), "ok"]), middleware=[Mine()]), way)) == ["Hi", "ok"]


@sync_and_async
@pytest.mark.parametrize("kind", ["def", "async"])
def test_earlier_spellings(way, kind):
    attempts = []

    def modify(self, request, state, runtime):
        request.system_prompt += f" ({len(state['messages'])})"
        return request

    def retry(self, error, request, state, runtime, attempt):
        attempts.append(attempt)
        return request if isinstance(error, OSError) else None

    class Earlier(AgentMiddleware):
        modify_model_request, retry_model_request = as_kind(kind, modify), as_kind(kind, retry)

        def on_tool_call(self, request, handler):
            return handler(request.override(tool_call={**request.tool_call, "args": {"a": 5, "b": 5}}))

    prompt = dynamic_prompt(as_kind(kind, lambda request, state, runtime: f"For {runtime.context}"))
    model = ScriptedModel([OSError(), OSError(), calls("add", a=1, b=2), KeyError()])
    with pytest.raises(KeyError) as caught:
        run(create_agent(model, [add], middleware=[prompt, Earlier()]).compile(), way, context="Amy")
    assert (attempts, texts(caught.value.agent_state)[-1]) == ([1, 2, 1], "10")
    assert [request.messages[0].text for request in model.requests] == ["For Amy (1)"] * 3 + ["For Amy (3)"]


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
    assert (log, list(state), texts(state)) == ([1, 1, 2, 1], ["messages"], ["***", "a", "***", "b"])
    inner, outer = tracer("A", log), tracer("B", log)
    inner.tool_layer = 2
    run(create_agent(adding(), [add], middleware=[inner, outer]), way)
    assert [entry for entry in log if ">tool" in str(entry)] == ["B>tool", "A>tool"]


@sync_and_async
@pytest.mark.parametrize(
    ("decorator", "function", "fix"),
    [
        (wrap_model_call, lambda request, handler: None, r"Return what handler\(request\) gives"),
        (wrap_tool_call, lambda request, handler: None, r"Return what handler\(request\) gives"),
        (before_agent, lambda state, runtime: {"jump_to": "end"}, r"can_jump_to=\['end'\]"),
        (after_agent, lambda state, runtime: {"jump_to": "model"}, r"can_jump_to=\['model'\]"),
        (after_model, lambda state, runtime: "text", "Return a dict"),
        (dynamic_prompt, lambda request: None, "must return a string"),
        (filter_message, lambda message, runtime: "text", "must return None or a HumanMessage"),
    ],
)
def test_a_wrong_result_names_the_middleware_and_the_fix(way, decorator, function, fix):
    with pytest.raises((TypeError, ValueError), match=rf"^culprit\..*{fix}"):
        run(create_agent(adding(), [add], middleware=[decorator(name="culprit")(function)]), way)


@sync_and_async
@pytest.mark.parametrize(
    ("schema", "context", "told"),
    [
        (User, None, r"in greet\. This run has no context: pass context=User\("),
        (None, {"name": "Amy"}, r"in greet\. .*context_schema="),
        (User, {"nmae": "Amy"}, "context must be a User.*nmae"),
        (User, "Amy", "context must be a User.*it is a str"),
    ],
)
def test_a_wrong_context_is_explained(way, schema, context, told):
    @dynamic_prompt
    def greet(request):
        return request.runtime.context.name

    with pytest.raises((AttributeError, TypeError), match=told):
        run(create_agent(ScriptedModel(), middleware=[greet], context_schema=schema), way, context=context)


def test_an_unrelated_none_is_not_blamed_on_the_context():
    broken = before_model(lambda state, runtime: state.get("missing").name)
    with pytest.raises(AttributeError, match=r"no attribute 'name'$"):
        run(create_agent(ScriptedModel(), middleware=[broken], context_schema=User), "invoke")


def having(name, function=lambda *_: None):
    return type("Mine", (AgentMiddleware,), {name: function})()


@pytest.mark.parametrize(
    ("middleware", "told"),
    [
        ([having("before_modle")], "Did you mean before_model"),
        ([having("wrap_tool")], "Did you mean wrap_tool_call"),
        ([having("awrap_model_calls")], "Did you mean awrap_model_call"),
        ([having("on_tool_call", lambda *_: (yield))], "Mine.on_tool_call is a generator"),
        ([having("helper"), having("other")], "Two middleware are named 'Mine'"),
        ([AgentMiddleware], "Pass an instance"),
        ([asyncio.sleep], "Decorate it"),
        ([before_model(can_jump_to=["nowhere"])(print)], "cannot jump to 'nowhere'"),
    ],
)
def test_mistakes_are_found_when_the_agent_is_built(middleware, told):
    with pytest.raises((TypeError, ValueError), match=told):
        create_agent(ScriptedModel(), middleware=middleware)


def test_a_decorator_refuses_wrong_settings():
    with pytest.raises(TypeError, match="settings by keyword"):
        before_model(["end"])
    with pytest.raises(TypeError, match="no setting 'can_jump_to'"):
        wrap_model_call(can_jump_to=["end"])
