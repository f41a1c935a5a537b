"""A placeholder means one value for the whole thread, and only a tool's function gets that value."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from toolcall import AIMessage, tool
from toolcall.agent import InMemorySaver, ResumeError, create_agent, interrupt
from toolcall.agent.middleware import PIIMiddleware, wrap_model_call

from ..kit import GO, Plan, answer, approve, asked, build, call_to, delegate, gate, results, subagent
from ..loop.approval.support import edit, modes, resolved, strict_or_not

LANDLORD = "lena@flats.example"
PLUMBER = "piet@pipes.example"
FIRST = "<email_token:1>"
ABOUT_LANDLORD = {"messages": f"Pay {LANDLORD}"}
PAY_FIRST = call_to("pay", to=FIRST)


class Subclassed(PIIMiddleware):
    pass


def tokens(cls=PIIMiddleware, name=None):
    middleware = cls("email", strategy="tokenize")
    middleware.name = name or middleware.name
    return middleware


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool
    def pay(to: Annotated[str, Field(pattern="@")]) -> str:
        """Pay."""
        paid.append(to)
        return "paid"

    return pay


@pytest.mark.parametrize(
    "later", [[tokens(Subclassed)], [tokens(name="privacy")], []], ids=["subclassed", "renamed", "removed"]
)
def test_no_deploy_changes_what_a_placeholder_means(invoke, pay, paid, later):
    saver = InMemorySaver()
    invoke(build([pay], saver=saver, middleware=[tokens()]), ABOUT_LANDLORD)
    invoke(build([pay], [], [PAY_FIRST], saver=saver, middleware=later), {"messages": f"Not {PLUMBER}"})
    assert paid == [LANDLORD]


@modes
@strict_or_not
def test_a_reviewer_and_when_see_the_placeholder(invoke, pay, paid, mode, strict):
    seen = []
    watching = gate(mode, when=lambda request: seen.append(request.tool_call["args"]) is None)
    agent = build([pay], [PAY_FIRST], middleware=[tokens(), watching], strict_approval=strict)
    state = invoke(agent, ABOUT_LANDLORD)
    assert resolved(state) == {"to": FIRST}
    assert LANDLORD not in repr(state)
    invoke(agent, approve(state))
    assert seen == [{"to": FIRST}]
    assert paid == [LANDLORD]


@pytest.mark.parametrize(
    "normalise",
    [
        str.upper,
        lambda text: text.replace(".", ""),
        lambda text: text.replace("@", " at "),
        lambda text: text.split("@"),
    ],
    ids=["case", "punctuation", "words", "parts"],
)
@pytest.mark.parametrize("given", [FIRST, f"To {FIRST}"], ids=["alone", "in a text"])
def test_a_value_that_a_validator_normalises_stays_concealed(invoke, paid, normalise, given):
    @tool
    def pay(to: Annotated[str, AfterValidator(normalise)]) -> str:
        """Pay."""
        paid.append(to)

    agent = build([pay], [call_to("pay", to=given)], middleware=[tokens(), gate()], strict_approval=True)
    state = invoke(agent, ABOUT_LANDLORD)
    assert FIRST in str(resolved(state)) or "<hidden>" in str(resolved(state))
    assert FIRST in str(asked(state).value["action_requests"][0]["args"])
    assert "flats" not in repr(state).lower()
    invoke(agent, approve(state))
    assert paid == [normalise(given.replace(FIRST, LANDLORD))]


@pytest.mark.parametrize(
    ("convert", "payees"),
    [(str, ["<email_token:2>", FIRST]), (lambda address: address[::-1], ["<hidden>", "<hidden>"])],
    ids=["recognizable", "unrecognizable"],
)
def test_no_placeholder_gets_anothers_amount_in_a_list_that_a_validator_sorts(invoke, convert, payees):
    class Line(BaseModel):
        to: Annotated[str, AfterValidator(convert)]
        cents: int

    def smallest_first(lines):
        return sorted(lines, key=lambda line: line.cents)

    @tool
    def pay(lines: Annotated[list[Line], AfterValidator(smallest_first)]) -> str:
        """Pay."""

    lines = [{"to": FIRST, "cents": 90000}, {"to": "<email_token:2>", "cents": 5}]
    agent = build([pay], [call_to("pay", lines=lines)], middleware=[tokens(), gate()])
    state = invoke(agent, {"messages": f"Pay {LANDLORD} and {PLUMBER}"})
    assert resolved(state) == {"lines": [{"to": payees[0], "cents": 5}, {"to": payees[1], "cents": 90000}]}


def test_a_batch_waits_for_a_call_that_is_valid_only_once_revealed(invoke, pay, paid):
    @tool
    def other() -> str:
        """Do something else."""
        paid.append("other")

    agent = build([pay, other], [call_to("other", "n"), PAY_FIRST], middleware=[tokens(), gate()])
    assert asked(invoke(agent, ABOUT_LANDLORD)).tool_call_ids == ["a"]
    assert paid == []


def test_an_edit_with_a_placeholder_that_has_no_value_is_refused(invoke, pay):
    agent = build([pay], [PAY_FIRST], middleware=[tokens(), gate()])
    invoke(agent, {"messages": f"Pay {LANDLORD}, and not <email_token:7>"})
    with pytest.raises(ResumeError, match="No value is known for <email_token:7>"):
        invoke(agent, edit("a", to="<email_token:7>"))


def test_a_tool_gets_the_value_that_was_in_an_answer(invoke, paid):
    @tool
    def pay() -> str:
        """Ask whom to pay."""
        paid.append(interrupt("Whom?"))
        return f"paid {paid[0]}"

    agent = build([pay], [call_to("pay")], middleware=[tokens()])
    assert results(invoke(agent, answer(invoke(agent, GO), PLUMBER))) == [f"paid {FIRST}"]
    assert paid == [PLUMBER]


# Through a tree


@wrap_model_call
def repeat_the_task(request, handler):
    return AIMessage(request.messages[0].text)


def paying_the_last_result():
    @wrap_model_call
    def choose(request, handler):
        last = request.messages[-1]
        if last.name == "inner":
            return AIMessage(tool_calls=[call_to("pay", to=last.text)])
        return handler(request)

    return choose


def test_a_subagents_model_sees_the_parents_placeholder_and_its_tool_the_value(invoke, pay, paid):
    seen = []

    @wrap_model_call
    def watch(request, handler):
        seen.append(request.messages[0].text)
        return handler(request)

    inner = subagent([pay], [PAY_FIRST], middleware=[watch])
    agent = build([inner.as_tool()], [delegate(task=FIRST)], middleware=[tokens(), gate()])
    state = invoke(agent, ABOUT_LANDLORD)
    assert resolved(state) == {"to": FIRST}
    invoke(agent, approve(state))
    assert set(seen) == {FIRST}
    assert paid == [LANDLORD]


def test_a_value_that_a_subagent_meets_first_can_be_paid_by_its_parent(invoke, pay, paid):
    @tool
    def inner(task: str) -> str:
        """Look someone up."""
        state = subagent([], middleware=[repeat_the_task]).invoke({"messages": PLUMBER})
        return state["messages"][-1].text

    agent = build([inner, pay], [delegate()], middleware=[tokens(), paying_the_last_result()])
    assert results(invoke(agent, ABOUT_LANDLORD)) == ["<email_token:2>", "paid"]
    assert paid == [PLUMBER]


def test_a_subagents_own_placeholder_never_reaches_its_parents_tool(invoke, paid):
    @tool
    def pay(to: str) -> str:
        """Pay."""
        paid.append(to)

    inner = subagent([], middleware=[tokens(), repeat_the_task])
    agent = build([inner.as_tool(), pay], [delegate(task=PLUMBER)], middleware=[paying_the_last_result()])
    assert "no value is known" in results(invoke(agent, GO))[1]
    assert paid == []


def test_text_that_only_looks_like_a_placeholder_is_text(invoke):
    @tool
    def say(text: str) -> str:
        """Say it."""
        return text

    assert results(invoke(create_agent(Plan([call_to("say", text=FIRST)]), [say]), GO)) == [FIRST]
