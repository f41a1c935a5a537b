"""A tool gets the value that was meant, or does not run."""

import json
import re
import time
from itertools import repeat

import pytest

from toolcall import AIMessage, AIMessageChunk, BaseChatModel, HumanMessage, ProviderError, SystemMessage, tool
from toolcall.agent import Command, InMemorySaver, ResumeError, SqliteSaver, create_agent, interrupt
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    SummarizationMiddleware,
)
from toolcall.messages import dumps
from toolcall.testing import ScriptedModel

from .support import THREAD, calls, last, results
from .test_pii import CARD, EMAIL, EVERYWHERE, Chunked, scrubbed, split, stored

PLACEHOLDER = re.compile(r"<email_token:[^>]+>")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool
    def pay(to: str, amount: int = 1) -> str:
        """Pay."""
        paid.append(to)
        return "Paid."

    return pay


def tokenize(pii_type="email", **switches):
    return PIIMiddleware(pii_type, strategy="tokenize", **switches)


def edit(**args):
    return Command(resume={"decisions": [{"type": "edit", "edited_action": {"name": "pay", "args": args}}]})


def pays_to(to):
    return calls(("pay", {"to": to}))


@pytest.mark.parametrize("new_comes_first", [False, True])
def test_a_placeholder_in_a_history_that_is_passed_back_is_never_given_again(run, pay, paid, new_comes_first):
    model = ScriptedModel(["Shall I?", pays_to("<email_token:1>"), pays_to("<email_token:2>"), "Done."])
    agent = create_agent(model, [pay], middleware=[tokenize()])
    history = run(agent, f"Pay {EMAIL}")["messages"]
    new = "The receipt goes to bob@corp.example"
    given = [SystemMessage(new), *history, "Yes"] if new_comes_first else [*history, HumanMessage(new)]
    refused, _ = results(run(agent, given))
    assert refused.status == "error"
    assert "no value is known for <email_token:1>" in refused.text
    assert paid == ["bob@corp.example"]


def test_an_invented_placeholder_is_refused_and_stays_unknown(run, pay, paid):
    model = ScriptedModel([pays_to("<email_token:1>"), "Who?"] * 2)
    agent = create_agent(model, [pay], middleware=[tokenize()], checkpointer=InMemorySaver())
    run(agent)
    assert [result.status for result in results(run(agent, EMAIL))] == ["error"] * 2
    assert not paid


def test_a_nested_agents_placeholders_are_its_own_and_the_same_in_every_run(run, pay, paid):
    class Echo(BaseChatModel):
        def _generate(self, messages, **options):
            return AIMessage(messages[-1].text)

    class Payer(BaseChatModel):
        def _generate(self, messages, **options):
            asks = [calls(("find", {"task": f"{name}@vendor.example"})) for name in "ab"]
            return [*asks, pays_to(messages[-1].text), AIMessage("Done.")][len(messages) // 2]

    def placeholders():
        find = create_agent(Echo(), middleware=[tokenize()], name="find").as_tool()
        state = run(create_agent(Payer(), [pay, find]), "Find them.")
        assert results(state)[-1].status == "error"
        assert not paid
        return [PLACEHOLDER.search(state["messages"][n].text)[0] for n in (2, 4)]

    first = placeholders()
    assert len(set(first)) == 2
    assert first == placeholders()


ROW = {"to": "Remit to\namy@corp.example\tjosé@x.de", "ip": "gw\nfe80::1ff:fe23", "mac": "\x1b00:1A:2B:3C:4D:5E it's"}


@pytest.mark.parametrize(
    "written",
    [str(ROW), ascii(ROW), f"200 OK {json.dumps(ROW)}", f"{json.dumps(ROW)}\n{{}}", str({"body": json.dumps(ROW)})],
)
def test_escapes_are_read_in_any_quoted_string(run, pay, paid, written):
    stack = [tokenize(name, **EVERYWHERE) for name in ("email", "ip", "mac_address")]
    model = ScriptedModel([pays_to("<email_token:1> <email_token:2>"), "Done."])
    text = run(create_agent(model, [pay], middleware=stack), written)["messages"][0].text
    assert paid == ["amy@corp.example josé@x.de"]
    assert "\\n<ip_token:1>" in text
    assert "<mac_address_token:1>" in text
    for size in (1, 3, 7):
        agent = create_agent(Chunked(map(AIMessageChunk, split(f"So {written}", size))), middleware=stack)
        assert "".join(chunk.text for chunk, _ in run.stream(agent)) == f"So {text}"


@pytest.mark.parametrize("written", [str, json.dumps, repr])
def test_a_backslash_that_is_no_escape_stays_one(run, pay, paid, written):
    model = ScriptedModel([pays_to("<email_token:1>"), "Done."])
    run(create_agent(model, [pay], middleware=[tokenize()]), written("It's CORP\\nancy@corp.example"))
    assert paid == ["nancy@corp.example"]
    assert "om" not in scrubbed('As "CORP\\tom"', PIIMiddleware("account", detector=r"CORP\\\w+"))


def test_tokenize_takes_linear_time():
    def seconds(count):
        started = time.process_time()
        scrubbed(json.dumps([f"user{n}@corp.example" for n in range(count)]), tokenize())
        return time.process_time() - started

    assert seconds(8000) < 16 * max(seconds(1000), 0.02)


@pytest.mark.parametrize("strategy", ["block", "redact"])
@pytest.mark.parametrize(("switches", "kept"), [({}, EMAIL), (EVERYWHERE, "[REDACTED_EMAIL]")])
def test_a_summary_is_not_taken_for_input(run, strategy, switches, kept):
    summarize = SummarizationMiddleware(ScriptedModel(repeat(EMAIL)), trigger=("messages", 3), keep=("messages", 1))
    stack = [PIIMiddleware("email", strategy=strategy, **switches), summarize]
    state = run(create_agent(ScriptedModel(["OK."]), middleware=stack), ["Hi", AIMessage("Hello."), "Who?"])
    assert state["messages"][0].text.endswith(kept)
    assert last(state) == "OK."


def test_nor_is_the_loops_correction(run):
    model = ScriptedModel([ProviderError(f"Bad call to {EMAIL}", kind="malformed_tool_call"), "OK."])
    assert last(run(create_agent(model, middleware=[PIIMiddleware("email", strategy="block")]))) == "OK."


def reviewed(pay, to, *stack, **settings):
    model = ScriptedModel([pays_to(to), "Done."])
    return create_agent(model, [pay], middleware=[*stack, HumanInTheLoopMiddleware({"pay": True})], **settings)


@pytest.mark.parametrize("switches", [{}, {"apply_to_input": False, "apply_to_output": True}])
@pytest.mark.parametrize("strategy", ["redact", "mask", "hash", "block", "tokenize"])
def test_an_edit_runs_as_it_was_made_or_is_refused(run, pay, paid, tmp_path, strategy, switches):
    pii = PIIMiddleware("email", strategy=strategy, **switches)
    agent = reviewed(pay, "Ann", pii, checkpointer=SqliteSaver(tmp_path / "db"))
    run(agent)
    if strategy == "tokenize":
        run(agent, edit(to=EMAIL))
    else:
        with pytest.raises(PIIDetectionError if strategy == "block" else ResumeError):
            run(agent, edit(to=EMAIL))
        run(agent, edit(to="Bo"))
    assert paid == [EMAIL if strategy == "tokenize" else "Bo"]
    assert "amy" not in dumps(agent.model.requests[-1].messages) + stored(tmp_path).replace(f'"value":"{EMAIL}"', "")


@pytest.mark.parametrize("strategy", ["redact", "block"])
def test_an_edit_may_keep_a_value_that_the_call_had(run, pay, paid, strategy):
    agent = reviewed(pay, EMAIL, PIIMiddleware("email", strategy=strategy), checkpointer=InMemorySaver())
    run(agent)
    run(agent, edit(to=f"Amy, at {EMAIL}", amount=2))
    assert paid == [f"Amy, at {EMAIL}"]


def test_an_edit_can_give_a_nested_agent_a_value_that_the_outer_one_hides(run, pay, paid):
    clerk = reviewed(pay, "Ann", name="clerk").as_tool()
    model = ScriptedModel([calls(("clerk", {"task": "Pay"})), "Done."])
    agent = create_agent(model, [clerk], middleware=[tokenize()], checkpointer=InMemorySaver())
    run(agent)
    state = run(agent, edit(to=EMAIL))
    assert paid == [EMAIL]
    assert EMAIL not in repr(state)


def test_a_number_in_an_answer_is_filtered(run):
    @tool
    def charge() -> dict:
        """Charge."""
        return interrupt("Which card?")

    model = ScriptedModel([calls(("charge", {})), "Done."])
    stack = [PIIMiddleware("credit_card")]
    agent = create_agent(model, [charge], middleware=stack, checkpointer=InMemorySaver())
    run(agent)
    run(agent, Command(resume={"card": int(CARD), "rest": [1, 2.5, True]}))
    (result,) = results(agent.get_state(THREAD).values)
    assert json.loads(result.text) == {"card": "[REDACTED_CREDIT_CARD]", "rest": [1, 2.5, True]}


@pytest.mark.parametrize("detector", ["", re.compile(""), re.compile(b"a"), b"a"])
def test_a_pattern_that_cannot_work_is_refused(detector):
    with pytest.raises((ValueError, TypeError), match="detector"):
        PIIMiddleware("key", detector=detector)
