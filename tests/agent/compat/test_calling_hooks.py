"""A built-in's hooks, called through `super()` or by other middleware, either do their work or raise."""

import asyncio
from types import SimpleNamespace

import pytest

from toolcall import AIMessage, ProviderError, tool
from toolcall.agent import Command, InMemorySaver, create_agent
from toolcall.agent import middleware as built_in
from toolcall.agent.middleware import AgentMiddleware, dynamic_prompt, hook_config, inline, wrap_model_call
from toolcall.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "1"}}
STATE_HOOKS = ["before_agent", "before_model", "after_model", "after_agent"]
WRAPPERS = ["wrap_model_call", "wrap_tool_call"]


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    if request.param == "invoke":
        return lambda agent, input: agent.invoke(input, THREAD)
    return lambda agent, input: asyncio.run(agent.ainvoke(input, THREAD))


def call(name="pay"):
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return AIMessage(tool_calls=[{"name": name, "args": {}}], usage_metadata=usage)


def outcome(invoke, middleware):
    """Run a conversation in which every built-in has something to do, and return all that could be seen of it."""
    effects = []

    @tool(idempotent=True)
    def pay() -> str:
        """Pay."""
        effects.append("pay")
        return "Paid bob@example.com"

    @tool(idempotent=True)
    def fail() -> str:
        """Fail."""
        raise OSError("Down")

    replies = [call(), call(), "Done"]
    if isinstance(middleware, built_in.ModelRetryMiddleware | built_in.ModelFallbackMiddleware):
        replies.insert(0, ProviderError("Down"))
    if isinstance(middleware, built_in.ToolRetryMiddleware | built_in.ToolErrorMiddleware):
        replies.insert(0, call("fail"))
    model = ScriptedModel(replies)
    agent = create_agent(model, [pay, fail], middleware=[middleware], checkpointer=InMemorySaver())
    state = invoke(agent, {"messages": ["I am amy@example.com", AIMessage("Hello"), "Pay"]})
    while "__interrupt__" in state:
        effects.append("asked")
        state = invoke(agent, Command(resume={"decisions": [{"type": "approve"}]}))
    sent = [[message.text for message in request.messages] for request in model.requests]
    return effects, sent, [message.text for message in state["messages"]]


BUILD = {
    built_in.HumanInTheLoopMiddleware: lambda cls: cls({"pay": True}),
    built_in.PIIMiddleware: lambda cls: cls("email", apply_to_tool_results=True),
    built_in.ModelCallLimitMiddleware: lambda cls: cls(run_limit=2),
    built_in.ToolCallLimitMiddleware: lambda cls: cls(run_limit=1),
    built_in.TokenLimitMiddleware: lambda cls: cls(run_limit=1),
    built_in.ModelRetryMiddleware: lambda cls: cls(initial_delay=0.001),
    built_in.ModelFallbackMiddleware: lambda cls: cls(ScriptedModel(["Other"])),
    built_in.ToolRetryMiddleware: lambda cls: cls(initial_delay=0.001),
    built_in.ToolErrorMiddleware: lambda cls: cls(lambda error, request: "It failed"),
    built_in.SummarizationMiddleware: lambda cls: cls(
        ScriptedModel(["Summary"] * 9), trigger=("messages", 3), keep=("messages", 1)
    ),
    built_in.ContextEditingMiddleware: lambda cls: cls(edits=[built_in.ClearToolUsesEdit(trigger=1, keep=1)]),
    built_in.ToolSearchMiddleware: lambda cls: cls(always_include=["pay"]),
    built_in.TodoListMiddleware: lambda cls: cls(),
}


def overrides(base, style):
    """Return an override of each of LangChain's hooks, which calls `super()` and looks at what it gets."""

    def checked(result):
        assert isinstance(result, dict) or not hasattr(result, "__await__")
        return result

    def methods(name):
        def plain(self, first, second):
            return checked(getattr(super(type(self), self), name)(first, second))

        async def twin(self, first, second):
            return checked(await getattr(super(type(self), self), f"a{name}")(first, second))

        async def twin_that_calls_plain(self, first, second):
            return getattr(self, name)(first, second)

        if style == "sync":
            return {name: plain}
        if style == "async":
            return {f"a{name}": twin}
        if style == "inline":
            return {f"a{name}": inline(twin)}
        if style == "twin calls sync" and name in STATE_HOOKS:
            return {name: plain, f"a{name}": twin_that_calls_plain}
        return {name: plain, f"a{name}": twin}

    namespace = {}
    for name in STATE_HOOKS + WRAPPERS:
        namespace |= methods(name)
    return type(base.__name__, (base,), namespace)


@pytest.mark.parametrize("style", ["sync", "async", "inline", "both", "twin calls sync"])
@pytest.mark.parametrize("base", BUILD, ids=lambda cls: cls.__name__)
def test_a_subclass_that_only_calls_super_behaves_as_the_built_in(invoke, base, style):
    build = BUILD[base]
    assert outcome(invoke, build(overrides(base, style))) == outcome(invoke, build(base))


def delegating(inner, names, prefix):
    def method(name):
        def plain(self, first, second):
            return getattr(inner, name)(first, second)

        async def twin(self, first, second):
            return await getattr(inner, f"a{name}")(first, second)

        return hook_config(can_jump_to=["end"])(twin if prefix else plain)

    return type("Outer", (AgentMiddleware,), {prefix + name: method(name) for name in names})()


@pytest.mark.parametrize("prefix", ["", "a"])
@pytest.mark.parametrize(
    ("base", "hook"),
    [
        (built_in.HumanInTheLoopMiddleware, "after_model"),
        (built_in.ToolCallLimitMiddleware, "after_model"),
        (built_in.TokenLimitMiddleware, "before_model"),
        (built_in.ModelCallLimitMiddleware, "after_model"),
        (built_in.ModelCallLimitMiddleware, "wrap_model_call"),
        (built_in.PIIMiddleware, "before_model"),
        (built_in.PIIMiddleware, "after_model"),
        (built_in.PIIMiddleware, "wrap_model_call"),
        (built_in.PIIMiddleware, "wrap_tool_call"),
    ],
)
def test_a_hook_that_would_guard_nothing_raises(invoke, base, hook, prefix):
    with pytest.raises(TypeError, match=f"{hook} would guard nothing"):
        outcome(invoke, delegating(BUILD[base](base), [hook], prefix))


@pytest.mark.parametrize("prefix", ["", "a"])
@pytest.mark.parametrize(
    ("base", "hooks"),
    [
        (built_in.ModelCallLimitMiddleware, ["before_model"]),
        (built_in.ModelCallLimitMiddleware, ["before_model", "after_model"]),
        (built_in.ModelCallLimitMiddleware, STATE_HOOKS + WRAPPERS),
        (built_in.SummarizationMiddleware, ["before_model"]),
        (built_in.ContextEditingMiddleware, ["wrap_model_call"]),
        (built_in.TodoListMiddleware, ["wrap_model_call", "after_model"]),
        (built_in.HumanInTheLoopMiddleware, ["wrap_tool_call"]),
    ],
)
def test_another_middleware_can_call_a_built_in(invoke, base, hooks, prefix):
    build = BUILD[base]
    assert outcome(invoke, delegating(build(base), hooks, prefix)) == outcome(invoke, build(base))


def test_a_guard_raises_outside_an_agent_too():
    with pytest.raises(TypeError, match="would guard nothing"):
        built_in.PIIMiddleware("email").before_model({"messages": []}, None)


class Prompts(AgentMiddleware):
    def dynamic_prompt(self, request):
        return "New"


@pytest.mark.parametrize("prefix", ["", "a"])
@pytest.mark.parametrize(
    "inner",
    [
        Prompts(),
        dynamic_prompt(lambda request: "New"),
        wrap_model_call(lambda request, handler: handler(request.override(system_prompt="New"))),
    ],
)
def test_a_short_form_is_reached_through_its_wrapper(invoke, inner, prefix):
    _, sent, _ = outcome(invoke, delegating(inner, ["wrap_model_call"], prefix))
    assert sent[0][0] == "New"


@pytest.mark.parametrize("style", ["sync", "async", "both"])
def test_super_does_not_run_a_short_form_again(invoke, style):
    class Appends(AgentMiddleware):
        def dynamic_prompt(self, request):
            return f"{request.system_prompt or ''}+"

    _, sent, _ = outcome(invoke, overrides(Appends, style)())
    assert sent[0][0] == "+"


def test_an_async_only_wrapper_is_not_skipped_by_a_sync_call(invoke):
    class OnlyAsync(AgentMiddleware):
        async def awrap_tool_call(self, request, handler):
            return await handler(request)

    with pytest.raises(NotImplementedError, match="only awrap_tool_call"):
        outcome(invoke, delegating(OnlyAsync(), ["wrap_tool_call"], ""))


def test_an_async_override_can_still_await_the_hook_by_its_plain_name(invoke):
    class Awaits(built_in.SummarizationMiddleware):
        async def before_model(self, state, runtime):
            return await super().before_model(state, runtime)

    build = BUILD[built_in.SummarizationMiddleware]
    assert outcome(invoke, build(Awaits)) == outcome(invoke, build(built_in.SummarizationMiddleware))


GUARDS = [
    built_in.HumanInTheLoopMiddleware,
    built_in.ToolCallLimitMiddleware,
    built_in.PIIMiddleware,
    built_in.TokenLimitMiddleware,
]
EVERY_HOOK = [*STATE_HOOKS, *WRAPPERS, "screen_tool_call", "filter_message", "on_usage"]


@pytest.mark.parametrize("base", GUARDS)
def test_a_middleware_that_forwards_every_hook_is_the_guard(invoke, base):
    build = BUILD[base]
    assert outcome(invoke, delegating(build(base), EVERY_HOOK, "")) == outcome(invoke, build(base))


@pytest.mark.parametrize("base", GUARDS)
def test_a_middleware_that_borrows_every_method_is_the_guard(invoke, base):
    guard = BUILD[base](base)
    borrower = AgentMiddleware()
    vars(borrower).update({name: getattr(guard, name) for name in EVERY_HOOK})
    assert outcome(invoke, borrower) == outcome(invoke, BUILD[base](base))


@pytest.mark.parametrize("prefix", ["", "a"])
@pytest.mark.parametrize("base", GUARDS[:2])
def test_forwarding_langchains_hooks_is_enough_for_a_guard_of_tools(invoke, base, prefix):
    build = BUILD[base]
    assert outcome(invoke, delegating(build(base), STATE_HOOKS + WRAPPERS, prefix)) == outcome(invoke, build(base))


@pytest.mark.parametrize("base", GUARDS[:3])
def test_a_guards_method_in_a_decorator_raises(invoke, base):
    with pytest.raises(TypeError, match="would guard nothing"):
        outcome(invoke, built_in.after_model(BUILD[base](base).after_model))


@pytest.mark.parametrize("base", GUARDS[:2])
def test_an_unrelated_wrapper_does_not_hide_a_guard_that_is_off_even_after_a_pause(invoke, base):
    guard = BUILD[base](base)
    paid = []

    class Outer(AgentMiddleware):
        def after_model(self, state, runtime):
            return guard.after_model(state, runtime)

        def wrap_tool_call(self, request, handler):
            return handler(request)

    pay = tool(lambda: paid.append(1), name="pay", description="Pay.")
    model = ScriptedModel([call(), "Done"])
    agent = create_agent(model, [pay], middleware=[Outer()], checkpointer=InMemorySaver(), interrupt_before=["tools"])
    invoke(agent, {"messages": "Pay"})
    with pytest.raises(TypeError, match="would guard nothing"):
        invoke(agent, None)
    assert not paid


def test_a_def_that_runs_its_own_twin_raises_instead_of_looping(invoke):
    class Runs(built_in.SummarizationMiddleware):
        def before_model(self, state, runtime):
            return asyncio.run(super().abefore_model(state, runtime))

    with pytest.raises(TypeError, match="calls it back"):
        outcome(invoke, BUILD[built_in.SummarizationMiddleware](Runs))


def test_a_filter_gives_any_caller_its_coroutine(invoke):
    def run(work):
        return asyncio.run(work)

    class Runs(built_in.PIIMiddleware):
        def filter_message(self, message, runtime):
            return run(super().filter_message(message, runtime))

    build = BUILD[built_in.PIIMiddleware]
    assert outcome(invoke, build(Runs)) == outcome(invoke, build(built_in.PIIMiddleware))


def test_a_def_that_names_asyncio_run_still_gets_the_result(invoke):
    class Sleeps(built_in.SummarizationMiddleware):
        def before_model(self, state, runtime):
            asyncio.run(asyncio.sleep(0))
            update = super().before_model(state, runtime)
            assert not update or "messages" in update
            return update

    build = BUILD[built_in.SummarizationMiddleware]
    assert outcome(invoke, build(Sleeps)) == outcome(invoke, build(built_in.SummarizationMiddleware))


async def awaited(work):
    return await work


@pytest.mark.parametrize("trigger", [3, 99])
@pytest.mark.parametrize("runner", [asyncio.run, lambda work: asyncio.run(awaited(work))])
def test_a_def_can_run_the_result_as_a_coroutine(invoke, runner, trigger):
    helpers = SimpleNamespace(run_sync=runner)

    class Runs(built_in.SummarizationMiddleware):
        def before_model(self, state, runtime):
            return helpers.run_sync(super().before_model(state, runtime))

    def build(cls):
        return cls(ScriptedModel(["Summary"] * 9), trigger=("messages", trigger), keep=("messages", 1))

    assert outcome(invoke, build(Runs)) == outcome(invoke, build(built_in.SummarizationMiddleware))


@pytest.mark.parametrize("drive", [asyncio.run, lambda work: work.send(None), lambda work: asyncio.run(awaited(work))])
def test_a_def_that_takes_none_for_a_coroutine_is_told_what_to_do(invoke, drive):
    class Drives(built_in.SummarizationMiddleware):
        def before_model(self, state, runtime):
            return drive(super().before_model(state, runtime))

    with pytest.raises((TypeError, ValueError, AttributeError), match="make the caller an async def"):
        outcome(invoke, Drives(ScriptedModel(["Summary"]), trigger=("messages", 99), keep=("messages", 1)))


def test_a_thread_limit_holds_through_before_model_alone(invoke):
    outer = delegating(built_in.ModelCallLimitMiddleware(thread_limit=2), ["before_model"], "")
    model = ScriptedModel(["OK"] * 3)
    agent = create_agent(model, middleware=[outer], checkpointer=InMemorySaver())
    for _ in range(3):
        invoke(agent, {"messages": "Hi"})
    assert len(model.requests) == 2


class Proxy(AgentMiddleware):
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


@pytest.mark.parametrize("base", [built_in.HumanInTheLoopMiddleware, built_in.PIIMiddleware])
def test_a_proxy_that_leaves_a_guard_off_is_refused(invoke, base):
    with pytest.raises(TypeError, match="not found through __getattr__"):
        outcome(invoke, Proxy(BUILD[base](base)))


def test_a_proxy_that_loses_other_hooks_warns():
    with pytest.warns(UserWarning, match="not found through __getattr__"):
        create_agent(ScriptedModel([]), middleware=[Proxy(built_in.ModelCallLimitMiddleware(run_limit=1))])


def test_a_proxy_that_calls_the_gate_itself_warns_and_works(invoke):
    class Calls(Proxy):
        def wrap_tool_call(self, request, handler):
            return self.inner.wrap_tool_call(request, handler)

    with pytest.warns(UserWarning, match="not found through __getattr__"):
        effects, _, _ = outcome(invoke, Calls(built_in.HumanInTheLoopMiddleware({"pay": True})))
    assert effects == ["asked", "pay", "asked", "pay"]


def turns_on(setting):
    class Late(built_in.PIIMiddleware):
        def before_model(self, state, runtime):
            setattr(self, setting, True)
            try:
                return super().before_model(state, runtime)
            finally:
                setattr(self, setting, False)

    return Late("email", apply_to_input=False)


def test_turning_on_apply_to_input_raises_if_a_value_got_through(invoke):
    model = ScriptedModel(["OK"])
    agent = create_agent(model, middleware=[turns_on("apply_to_input")])
    invoke(agent, {"messages": "Hello"})
    with pytest.raises(RuntimeError, match="too late to turn on apply_to_input"):
        invoke(agent, {"messages": "I am amy@example.com"})
    assert len(model.requests) == 1


def test_turning_on_apply_to_tool_results_raises_if_a_value_got_through(invoke):
    with pytest.raises(RuntimeError, match="too late to turn on apply_to_tool_results"):
        outcome(invoke, turns_on("apply_to_tool_results"))


@pytest.mark.parametrize("style", ["generator", "list", "lambda"])
def test_an_expression_in_an_async_def_gets_a_coroutine(invoke, style):
    parts = [built_in.SummarizationMiddleware(ScriptedModel(["Summary"] * 9), trigger=("messages", 99))]
    updates = []

    class Composite(AgentMiddleware):
        async def before_model(self, state, runtime):
            if style == "generator":
                calls = (part.before_model(state, runtime) for part in parts)
            elif style == "list":
                calls = [part.before_model(state, runtime) for part in parts]
            else:
                calls = [(lambda: parts[0].before_model(state, runtime))()]
            updates.extend(await asyncio.gather(*calls))

    outcome(invoke, Composite())
    assert updates == [None] * 3


def skips_twice(target):
    jumps = [{"jump_to": target}] * 2

    @built_in.before_model(can_jump_to=[target])
    def skip(state, runtime):
        return jumps.pop() if jumps else None

    return skip


@pytest.mark.parametrize("hooks", [["before_model"], ["before_model", "wrap_model_call"]])
class TestAForwardedLimitDoesNotCountASkippedCall:
    def test_in_a_run(self, invoke, hooks):
        outer = delegating(built_in.ModelCallLimitMiddleware(run_limit=2), hooks, "")
        model = ScriptedModel([call(), call(), call()])
        agent = create_agent(
            model, middleware=[outer, skips_twice("model")], tools=[tool("pay", description="Pay.")(lambda: "Paid")]
        )
        invoke(agent, {"messages": "Hi"})
        assert len(model.requests) == 2

    def test_in_a_thread(self, invoke, hooks):
        outer = delegating(built_in.ModelCallLimitMiddleware(thread_limit=2), hooks, "")
        model = ScriptedModel(["OK"] * 5)
        agent = create_agent(model, middleware=[outer, skips_twice("end")], checkpointer=InMemorySaver())
        for _ in range(5):
            invoke(agent, {"messages": "Hi"})
        assert len(model.requests) == 2
