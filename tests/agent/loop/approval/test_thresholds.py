"""`when` chooses the calls that a person sees, and is no licence to change one that they have seen."""

from ...kit import GO, Bank, approve, asked, build, call, gate
from ...wrappers import setting


def test_an_approved_call_that_a_wrapper_takes_below_the_threshold_is_asked_about_again(invoke):
    bank = Bank()
    large = gate(when=lambda request: request.tool_call["args"]["amount"] > 1000)
    agent = build(bank.tools, [call("a", 1100)], middleware=[large, setting(amount=935)], strict_approval=True)

    state = invoke(agent, approve(invoke(agent, GO)))
    assert asked(state).value["action_requests"][0]["resolved_args"]["amount"] == 935
    assert bank.paid == []

    invoke(agent, approve(state))
    assert bank.paid == [935]
