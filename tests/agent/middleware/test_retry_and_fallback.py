import asyncio
from itertools import pairwise, permutations

import pytest
from pydantic import BaseModel

from toolcall import AIMessage, ProviderError, tool
from toolcall.agent import (
    Command,
    InMemorySaver,
    Runtime,
    ThreadBusyError,
    ThreadMismatchError,
    ThreadStoreError,
    create_agent,
    interrupt,
)
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitExceededError,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIDetectionError,
    RunStoppedError,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from toolcall.testing import PROVIDERS, CutStream, FakeProvider, FixtureMismatchError, ScriptedModel
from toolcall.tools import OutcomeUnknownError

from .support import approve, calls, last, payer, pays, results

STOPS = [
    ThreadBusyError("busy"),
    ThreadMismatchError("unmatched"),
    ThreadStoreError("full"),
    RunStoppedError("mine"),
    PIIDetectionError("email"),
    ModelCallLimitExceededError("over"),
    FixtureMismatchError("differs"),
]


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    asked = []

    async def sleep(self, seconds):
        asked.append(seconds)

    monkeypatch.setattr(Runtime, "sleep", sleep)
    return asked


def down(kind="server", **fields):
    return ProviderError(f"{kind}!", kind, **fields)


def failing(*errors, **settings):
    """A tool that raises each error and then works, and the list of its tries."""
    tries = []

    @tool(**settings)
    def work() -> str:
        """Work."""
        tries.append(1)
        if len(tries) <= len(errors):
            raise errors[len(tries) - 1]
        return "worked"

    return work, tries


def working(work, *middleware, **settings):
    return create_agent(ScriptedModel([calls(("work", {})), "Done."]), [work], middleware=middleware, **settings)


@pytest.mark.parametrize(
    ("settings", "errors", "expected"),
    [
        ({"max_delay": 3}, [down()] * 4, [1, 2, 3, 3]),
        ({"backoff_factor": 0}, [down()] * 2, [1, 1]),
        ({}, [down("rate_limit", retry_after=7), down(retry_after=0.1)], [7, 2]),
    ],
)
def test_waits(run, waits, settings, errors, expected):
    retry = ModelRetryMiddleware(max_retries=4, jitter=False, **settings)
    assert last(run(create_agent(ScriptedModel([*errors, "Yes."]), middleware=[retry]))) == "Yes."
    assert waits == expected


def test_jitter_stays_within_its_bounds_however_many_tries(run, waits):
    run(create_agent(ScriptedModel([down()] * 1101), middleware=[ModelRetryMiddleware(max_retries=1100, max_delay=8)]))
    assert 0.75 <= waits[0] <= 1.25
    assert len(set(waits)) > 100
    assert all(6 <= wait <= 8 for wait in waits[3:])


def test_a_wait_beyond_max_delay_is_not_cut_short(run, waits):
    agent = create_agent(ScriptedModel([down("rate_limit", retry_after=900)]), middleware=[ModelRetryMiddleware()])
    assert last(run(agent)) == "Model call failed after 1 attempt with ProviderError: rate_limit!"
    assert waits == []


def test_when_the_tries_run_out(run):
    async def word(error):
        return f"Sorry: {error.kind}"

    def agent(**settings):
        return create_agent(ScriptedModel([down()] * 3), middleware=[ModelRetryMiddleware(**settings)])

    assert "after 3 attempts" in last(run(agent()))
    assert last(run(agent(on_failure=word))) == "Sorry: server"
    with pytest.warns(DeprecationWarning, match="continue"):
        assert "after 3 attempts" in last(run(agent(on_failure="return_message")))
    with pytest.warns(DeprecationWarning, match="error"), pytest.raises(ProviderError):
        run(agent(on_failure="raise"))


@pytest.mark.parametrize(
    ("retry_on", "error"),
    [(None, down("authentication")), (None, down(retryable=False)), (KeyError, down()), (lambda e: False, down())],
)
def test_other_errors_are_raised_at_once(run, retry_on, error):
    model = ScriptedModel([error, "No."])
    with pytest.raises(ProviderError):
        run(create_agent(model, middleware=[ModelRetryMiddleware(retry_on=retry_on)]))
    assert len(model.requests) == 1


@pytest.mark.parametrize(("order", "tries"), [(1, 1), (-1, 3)])
def test_retry_and_fallback_in_either_order(run, order, tries):
    first = ScriptedModel([down()] * 9)
    stack = [ModelRetryMiddleware(), ModelFallbackMiddleware(ScriptedModel(["Second.", *[down()] * 3]))][::order]
    agent = create_agent(first, middleware=stack)
    assert last(run(agent)) == "Second."
    assert len(first.requests) == tries
    assert "failed after 3 attempts" in last(run(agent))
    assert len(first.requests) == tries + 3


def test_fallback_raises_the_last_error_and_obeys_fallback_on(run):
    fallback = ModelFallbackMiddleware(ScriptedModel([KeyError()]), ScriptedModel([down("not_found")]))
    with pytest.raises(ProviderError, match="not_found"):
        run(create_agent(ScriptedModel([down()]), middleware=[fallback]))
    fallback = ModelFallbackMiddleware(ScriptedModel(["No."]), fallback_on=(KeyError,))
    with pytest.raises(ProviderError, match="server"):
        run(create_agent(ScriptedModel([down()]), middleware=[fallback]))


@pytest.mark.parametrize("order", [1, -1])
def test_mendable_errors_never_become_an_answer(run, order):
    def agent(*script):
        retry = ModelRetryMiddleware(max_retries=0, retry_on=Exception)
        stack = [retry, ModelFallbackMiddleware(ScriptedModel([down()]))]
        return create_agent(ScriptedModel(script), middleware=stack[::order])

    _, told, answer = run(agent(down("malformed_tool_call"), "Mended."))["messages"]
    assert "rejected" in told.text
    assert answer.text == "Mended."
    with pytest.raises(ProviderError, match="context_overflow"):
        run(agent(down("context_overflow")))


@pytest.mark.parametrize("stop", STOPS, ids=lambda stop: type(stop).__name__)
def test_nothing_swallows_a_stop(run, stop):
    stack = [ModelRetryMiddleware(retry_on=Exception), ModelFallbackMiddleware(ScriptedModel(["No."]))]
    with pytest.raises(type(stop)):
        run(create_agent(ScriptedModel([stop, "No."]), middleware=stack))
    with pytest.raises(type(stop)):
        run(working(failing(stop)[0], ToolErrorMiddleware(lambda *_: "No."), ToolRetryMiddleware()))


@pytest.mark.parametrize(("first", "second"), list(pairwise([*PROVIDERS, PROVIDERS[0]])))
def test_fallback_in_mid_conversation_and_mid_stream(run, first, second):
    pay, paid = payer()
    script = [calls(("pay", {"amount": 5}), reasoning="Hm."), CutStream("Lost words " * 30, after=12), "Paid it."]
    with FakeProvider(script) as fake:
        fallback = ModelFallbackMiddleware(fake.model(second))
        items = run.stream(create_agent(fake.model(first, max_retries=0), [pay], middleware=[fallback]))
    void = {chunk.id for chunk, about in items if about.get("void")}
    assert "".join(c.text for c, _ in items if isinstance(c, AIMessage) and c.id not in void) == "Paid it."
    assert len(void) == 1
    assert paid == [5]
    assert fake.requests[2].wire != fake.requests[1].wire
    assert "Pay." in str(fake.requests[2].body)
    assert not any(request.violations for request in fake.requests)


def test_a_fallback_gets_the_response_format_in_its_own_way(run):
    class Total(BaseModel):
        cents: int

    second = ScriptedModel([calls(("Total", {"cents": 3}))])
    with FakeProvider([CutStream()]) as fake:
        model = fake.model(max_retries=0)
        fallback = ModelFallbackMiddleware(second)
        state = run(create_agent(model, [payer()[0]], response_format=Total, middleware=[fallback]))
    assert state["structured_response"] == Total(cents=3)
    assert [offered.name for offered in second.requests[0].tools] == ["pay", "Total"]


def test_tool_retry(run):
    work, tries = failing(OSError("a"), OSError("b"))
    assert results(run(working(work, ToolRetryMiddleware(tools=[work]))))[0].text == "worked"
    assert len(tries) == 3
    (result,) = results(run(working(failing(OSError("a"), OSError("b"))[0], ToolRetryMiddleware(max_retries=1))))
    assert result.status == "error"
    assert result.text == "Tool 'work' failed after 2 attempts with OSError: b"
    with pytest.raises(OSError):
        run(working(failing(OSError())[0], ToolRetryMiddleware(tools=[])))


@pytest.mark.parametrize(("idempotent", "expected"), [(True, 3), (False, 1)])
def test_a_timed_out_tool_is_retried_only_if_idempotent(run, idempotent, expected):
    started = []

    @tool(timeout=0.01, idempotent=idempotent)
    async def work() -> str:
        """Hang."""
        started.append(1)
        await asyncio.Event().wait()

    (result,) = results(run(working(work, ToolRetryMiddleware(retry_on=Exception))))
    assert len(started) == expected
    assert "unknown" in result.text
    own, tries = failing(*[TimeoutError()] * 3, idempotent=idempotent)
    assert results(run(working(own, ToolRetryMiddleware())))[0].status == "error"
    assert len(tries) == expected


@pytest.mark.parametrize(("idempotent", "expected"), [(True, 3), (False, 1)])
def test_an_unknown_outcome_is_retried_only_if_idempotent(run, idempotent, expected):
    @wrap_tool_call
    def again_after_an_error_result(request, handler):
        result = handler(request)
        if result.status == "error" and not idempotent:
            return handler(request)
        return result

    work, tries = failing(*[OutcomeUnknownError("The bank hung up")] * 4, idempotent=idempotent)
    (result,) = results(run(working(work, again_after_an_error_result, ToolRetryMiddleware(retry_on=Exception))))
    assert result.status == "error"
    assert len(tries) == expected
    assert "outcome is unknown" in result.text


def test_an_unknown_outcome_does_not_end_the_run(run):
    (result,) = results(run(working(failing(OutcomeUnknownError("The bank hung up"), idempotent=True)[0])))
    assert result.text.startswith("Error: The bank hung up. Its outcome is unknown")


def test_pauses_pass_through(run):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        return interrupt("Sure?")

    gate = HumanInTheLoopMiddleware({"pay": True})
    for stack in permutations([ToolRetryMiddleware(), ToolErrorMiddleware(lambda *_: "No."), gate]):
        agent = create_agent(ScriptedModel([pays(1), "Done."]), [pay], middleware=stack, checkpointer=InMemorySaver())
        assert "__interrupt__" in run(agent)
        assert run(agent, approve())["__interrupt__"][0].value == "Sure?"
        assert results(run(agent, Command(resume="Yes")))[0].text == "Yes"


def test_tool_error(run):
    def word(error, request):
        return f"{request.tool_call['name']} broke" if isinstance(error, OSError) else None

    async def aword(error, request):
        return "async"

    def result(error, *args, **settings):
        return results(run(working(failing(error)[0], ToolErrorMiddleware(*args, **settings))))[0]

    assert result(OSError(), word).text == "work broke"
    assert result(OSError(), word).status == "error"
    assert result(OSError(), aon_error=aword).text == "async"
    assert result(OSError(), word, aon_error=aword).text == ("work broke" if run.sync else "async")
    with pytest.raises(KeyError):
        result(KeyError(), word)
    with pytest.raises(OSError):
        result(OSError(), word, tools=[])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("own", "other", "waited"),
    [
        ([down(), "Hello."], [down("authentication")], 0),
        ([down(), "Hello."], [down("context_overflow")], 0),
        ([down("rate_limit", retry_after=7), "Hello."], [down()], 7),
        ([down("rate_limit", retry_after=999)] * 2, [down(), "Hello."], 0),
        ([down("context_overflow")] * 2, [down(), "Hello."], 0),
    ],
)
def test_a_retry_judges_the_error_of_every_model(run, waits, order, own, other, waited):
    stack = [ModelRetryMiddleware(initial_delay=0), ModelFallbackMiddleware(ScriptedModel(other))][::order]
    assert last(run(create_agent(ScriptedModel(own), middleware=stack))) == "Hello."
    assert sum(waits) == waited


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kind", ["authentication", "context_overflow"])
def test_an_error_that_no_retry_covers_is_raised_when_the_tries_run_out(run, order, kind):
    stack = [ModelRetryMiddleware(), ModelFallbackMiddleware(ScriptedModel([down(kind)] * 3))][::order]
    with pytest.raises(ProviderError, match=kind):
        run(create_agent(ScriptedModel([down()] * 3), middleware=stack))
