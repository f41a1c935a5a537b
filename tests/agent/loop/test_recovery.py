"""`recovery.decide` on its own, with no agent. tests/agent/threads/test_recovery.py has the same rules end to end."""

import pytest

from toolcall.agent.loop.recovery import Ask, History, Policy, Refuse, Replay, Request, Run, decide
from toolcall.agent.threads.attempts import NO_ATTEMPTS
from toolcall.agent.threads.events import CallOutput, Outcome, ToolEnded, ToolStarted

PAY = Request("pay")
PAY_MORE = Request("pay", {"amount": 2})
NOTE = Request("note")

ORDINARY = Policy()
IDEMPOTENT = Policy(idempotent=True)
CONFIRMING = Policy(confirm_retries=True)
IDEMPOTENT_CONFIRMING = Policy(idempotent=True, confirm_retries=True)
SUB_AGENT = Policy(keeps_own_log=True)
EVERY_POLICY = [ORDINARY, IDEMPOTENT, CONFIRMING, IDEMPOTENT_CONFIRMING, SUB_AGENT]

NO_OUTCOME = None


def attempted(outcome, request=PAY, after=NO_ATTEMPTS, error_class=None):
    """Return the attempts in `after`, and one more that ended with `outcome`."""
    attempts = after.after_start(ToolStarted("a", request.tool_name, request.args))
    if outcome is NO_OUTCOME:
        return attempts
    if outcome is Outcome.RETURNED:
        return attempts.after_end(ToolEnded("a", outcome, request.tool_name, CallOutput({})))
    return attempts.after_end(ToolEnded("a", outcome, error_class=error_class))


def resumed(attempts, replayed=()):
    """The wrappers have started again, and found these attempts in the log."""
    return History(inherited=attempts, current=attempts, replayed=replayed)


def retrying(attempts):
    """The wrappers have made these attempts themselves, and ask for another."""
    return History(inherited=NO_ATTEMPTS, current=attempts)


def about_last(kind, history):
    if kind is Run:
        return Run()
    return kind(history.current.last)


# The table under "Crashes and timeouts" in docs/threads.md.
TABLE = [
    # The last attempt, who asks, an ordinary tool, an idempotent tool
    (Outcome.RETURNED, resumed, Replay, Replay),
    (Outcome.RAISED, retrying, Run, Run),
    (Outcome.RAISED, resumed, Run, Run),
    (Outcome.UNKNOWN, retrying, Refuse, Run),
    (Outcome.UNKNOWN, resumed, Refuse, Run),
    (NO_OUTCOME, resumed, Ask, Run),
]


@pytest.mark.parametrize(("outcome", "asker", "ordinary", "idempotent"), TABLE)
def test_the_table_in_the_manual(outcome, asker, ordinary, idempotent):
    history = asker(attempted(outcome))
    assert decide(PAY, history, ORDINARY) == about_last(ordinary, history)
    assert decide(PAY, history, IDEMPOTENT) == about_last(idempotent, history)


@pytest.mark.parametrize(
    ("asker", "policy", "expected"),
    [
        (resumed, CONFIRMING, Ask),
        (resumed, IDEMPOTENT_CONFIRMING, Run),
        (resumed, Policy(keeps_own_log=True, confirm_retries=True), Run),
        (retrying, CONFIRMING, Run),
    ],
)
def test_confirm_retries_stops_only_the_resume_of_an_ordinary_tool_that_raised(asker, policy, expected):
    history = asker(attempted(Outcome.RAISED))
    assert decide(PAY, history, policy) == about_last(expected, history)


# Nothing has taken effect


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_a_first_attempt_runs(policy):
    assert decide(PAY, resumed(NO_ATTEMPTS), policy) == Run()


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_a_tool_that_paused_starts_again(policy):
    assert decide(PAY, resumed(attempted(Outcome.PAUSED)), policy) == Run()


# After a return


def test_a_wrapper_that_asks_again_after_a_return_has_chosen_to_repeat_it():
    assert decide(PAY, retrying(attempted(Outcome.RETURNED)), ORDINARY) == Run()


def test_a_stored_return_is_replayed_only_once():
    attempts = attempted(Outcome.RETURNED)
    history = resumed(attempts, replayed=attempts.returned)
    assert decide(PAY, history, ORDINARY) == Run()


def test_equal_returns_are_replayed_in_order():
    attempts = attempted(Outcome.RETURNED, after=attempted(Outcome.RETURNED))
    first, second = attempts.returned
    assert decide(PAY, resumed(attempts), ORDINARY) == Replay(first)
    assert decide(PAY, resumed(attempts, replayed=(first,)), ORDINARY) == Replay(second)


def test_the_return_with_the_same_arguments_is_preferred():
    attempts = attempted(Outcome.RETURNED, PAY_MORE, after=attempted(Outcome.RETURNED))
    _, second = attempts.returned
    assert decide(PAY_MORE, resumed(attempts), ORDINARY) == Replay(second)


def stamped(time, amount=1):
    return Request("pay", {"amount": amount, "time": time}, may_vary=("time",))


def test_a_return_is_replayed_although_an_argument_that_may_vary_has_changed():
    attempts = attempted(Outcome.RETURNED, stamped(1))
    assert decide(stamped(2), resumed(attempts), ORDINARY) == Replay(attempts.last)


@pytest.mark.parametrize(
    "other",
    [stamped(1, amount=2), stamped(2)._replace(may_vary=()), Request("pay", {"amount": 1}, ("time",)), PAY],
    ids=["another amount", "nothing may vary", "an argument is gone", "the model's own"],
)
@pytest.mark.parametrize(("policy", "expected"), [(ORDINARY, Ask), (IDEMPOTENT, Run)])
def test_a_return_is_not_replayed_to_another_request(other, policy, expected):
    history = resumed(attempted(Outcome.RETURNED, stamped(1)))
    assert decide(other, history, policy) == about_last(expected, history)


def test_a_failure_with_other_arguments_does_not_stop_a_replay():
    attempts = attempted(Outcome.RETURNED, stamped(2), after=attempted(Outcome.RAISED, stamped(1)))
    assert decide(stamped(3), resumed(attempts), ORDINARY) == Replay(attempts.last)


def test_a_retry_that_returned_is_replayed_in_place_of_the_failure_before_it():
    attempts = attempted(Outcome.RETURNED, after=attempted(Outcome.RAISED))
    assert decide(PAY, resumed(attempts), ORDINARY) == Replay(attempts.last)


@pytest.mark.parametrize("fallback", [PAY_MORE, NOTE], ids=["other arguments", "other tool"])
@pytest.mark.parametrize(("policy", "expected"), [(ORDINARY, Ask), (SUB_AGENT, Ask)])
def test_a_failed_attempt_whose_fallback_has_returned(fallback, policy, expected):
    history = resumed(attempted(Outcome.RETURNED, fallback, after=attempted(Outcome.RAISED)))
    assert decide(PAY, history, policy) == about_last(expected, history)


@pytest.mark.parametrize("fallback", [PAY_MORE, NOTE], ids=["other arguments", "other tool"])
def test_an_idempotent_tool_fails_as_before_once_its_fallback_has_returned(fallback):
    failed = attempted(Outcome.RAISED, error_class="builtins.OSError")
    history = resumed(attempted(Outcome.RETURNED, fallback, after=failed))
    assert decide(PAY, history, IDEMPOTENT) == Replay(failed.last)


def test_being_idempotent_does_not_excuse_another_tools_effect():
    attempts = attempted(Outcome.RETURNED, NOTE)
    assert decide(PAY, resumed(attempts), IDEMPOTENT) == Ask(attempts.last)


def test_a_request_is_judged_by_the_last_attempt_at_its_own_tool():
    inherited = attempted(Outcome.RAISED)
    history = History(inherited, current=attempted(Outcome.RAISED, NOTE, after=inherited))
    assert decide(PAY, history, CONFIRMING) == Ask(inherited.last)


def test_a_return_is_replayed_before_a_later_crash_is_asked_about():
    attempts = attempted(NO_OUTCOME, after=attempted(Outcome.RETURNED))
    (returned,) = attempts.returned
    assert decide(PAY, resumed(attempts), ORDINARY) == Replay(returned)
    assert decide(PAY, resumed(attempts, replayed=(returned,)), ORDINARY) == Ask(attempts.last)


# After a raise


@pytest.mark.parametrize(("policy", "expected"), [(ORDINARY, Ask), (IDEMPOTENT, Run), (SUB_AGENT, Run)])
def test_a_wrapper_that_paused_after_the_tool_raised(policy, expected):
    history = resumed(attempted(Outcome.RAISED)._replace(questioned=True))
    assert decide(PAY, history, policy) == about_last(expected, history)


def test_a_wrapper_may_retry_once_it_has_seen_a_failure_of_its_own():
    inherited = attempted(Outcome.RAISED)._replace(questioned=True)
    history = History(inherited, current=attempted(Outcome.RAISED, after=inherited))
    assert decide(PAY, history, CONFIRMING) == Run()


# On the way back to a fallback that paused


def paused_in(fallback, failures=1, error_class="builtins.OSError"):
    attempts = NO_ATTEMPTS
    for _ in range(failures):
        attempts = attempted(Outcome.RAISED, after=attempts, error_class=error_class)
    return attempted(Outcome.PAUSED, fallback, after=attempts)


@pytest.mark.parametrize("fallback", [PAY_MORE, NOTE], ids=["other arguments", "other tool"])
@pytest.mark.parametrize(
    ("policy", "error_class", "expected"),
    [
        (CONFIRMING, "builtins.OSError", Replay),
        (CONFIRMING, None, Ask),
        (ORDINARY, "builtins.OSError", Run),
        (IDEMPOTENT_CONFIRMING, "builtins.OSError", Replay),
        (IDEMPOTENT_CONFIRMING, None, Run),
        (Policy(keeps_own_log=True, confirm_retries=True), "builtins.OSError", Replay),
    ],
)
def test_the_attempt_that_failed(fallback, policy, error_class, expected):
    attempts = paused_in(fallback, error_class=error_class)
    (failure,) = attempts.raised
    assert decide(PAY, resumed(attempts), policy) == (Run() if expected is Run else expected(failure))


@pytest.mark.parametrize("fallback", [PAY, PAY_MORE, NOTE], ids=["a retry", "other arguments", "other tool"])
def test_the_attempt_that_paused_starts_again(fallback):
    assert decide(fallback, resumed(paused_in(fallback)), CONFIRMING) == Run()


def test_each_failure_is_replayed_once_and_in_order():
    attempts = paused_in(NOTE, failures=2)
    first, second = attempts.raised
    assert decide(PAY, resumed(attempts), CONFIRMING) == Replay(first)
    assert decide(PAY, resumed(attempts, replayed=(first,)), CONFIRMING) == Replay(second)
    assert decide(PAY, resumed(attempts, replayed=(first, second)), CONFIRMING) == Ask(second)


@pytest.mark.parametrize("is_strict", [False, True])
def test_the_retry_of_a_first_part_is_not_a_fallback_for_the_second(is_strict):
    first_failed = attempted(Outcome.RAISED, error_class="builtins.OSError")
    both_failed = attempted(Outcome.RAISED, PAY_MORE, after=first_failed, error_class="builtins.OSError")
    attempts = attempted(Outcome.RETURNED, after=both_failed)
    history = resumed(attempts, replayed=attempts.returned)
    assert decide(PAY_MORE, history, Policy(is_strict=is_strict)) == Run()
    assert decide(PAY_MORE, history, Policy(is_strict=is_strict, confirm_retries=True)) == Replay(both_failed.last)

    crashed = attempted(NO_OUTCOME, after=both_failed)
    assert decide(PAY_MORE, resumed(crashed), Policy(is_strict=is_strict)) == Ask(crashed.last)


def test_a_failure_is_replayed_although_a_wrapper_now_sends_other_arguments():
    attempts = paused_in(NOTE)
    assert decide(PAY_MORE, resumed(attempts), CONFIRMING) == Replay(attempts.raised[0])


# With `strict_approval`

STRICT = Policy(is_strict=True)
STRICT_CONFIRMING = Policy(is_strict=True, confirm_retries=True)
STRICT_IDEMPOTENT = Policy(is_strict=True, idempotent=True)


@pytest.mark.parametrize(("outcome", "asker", "ordinary", "idempotent"), TABLE)
def test_the_table_holds_in_a_strict_run(outcome, asker, ordinary, idempotent):
    history = asker(attempted(outcome))
    assert decide(PAY, history, STRICT) == about_last(ordinary, history)
    assert decide(PAY, history, STRICT_IDEMPOTENT) == about_last(idempotent, history)


@pytest.mark.parametrize("earlier", [PAY_MORE, NOTE], ids=["other arguments", "other tool"])
@pytest.mark.parametrize(("outcome", "expected"), [(NO_OUTCOME, Ask), (Outcome.UNKNOWN, Refuse)])
@pytest.mark.parametrize("later", [Outcome.RETURNED, Outcome.RAISED, Outcome.PAUSED])
def test_no_later_attempt_at_something_else_hides_a_doubt(earlier, outcome, expected, later):
    inherited = attempted(outcome, earlier)
    history = History(inherited, current=attempted(later, after=inherited))
    assert decide(PAY, history, STRICT) == expected(inherited.last)
    assert decide(PAY, history._replace(overruled=inherited.in_order), STRICT) == Run()


@pytest.mark.parametrize(("policy", "expected"), [(STRICT, Run), (STRICT_CONFIRMING, Ask)])
def test_going_round_a_failure_takes_a_choice(policy, expected):
    history = resumed(attempted(Outcome.RAISED, NOTE))
    assert decide(PAY, history, policy) == about_last(expected, history)


@pytest.mark.parametrize(("values", "expected"), [("first", Run), ("second", Ask)])
def test_a_wrapper_retries_an_idempotent_tool_only_with_the_same_values(values, expected):
    started = NO_ATTEMPTS.after_start(ToolStarted("a", "pay", values="first"))
    history = retrying(started.after_end(ToolEnded("a", Outcome.RAISED)))
    assert decide(Request("pay", values=values), history, STRICT_IDEMPOTENT) == about_last(expected, history)


@pytest.mark.parametrize(("policy", "expected"), [(ORDINARY, Ask), (STRICT, Ask), (STRICT_IDEMPOTENT, Run)])
def test_a_stored_return_that_cannot_be_handed_back(policy, expected):
    attempts = attempted(Outcome.RETURNED)
    history = resumed(attempts)._replace(unusable=attempts.returned)
    assert decide(PAY, history, policy) == about_last(expected, history)


# In doubt


@pytest.mark.parametrize("policy", [ORDINARY, SUB_AGENT])
def test_an_attempt_that_a_wrapper_cancelled_may_still_be_running(policy):
    attempts = attempted(NO_OUTCOME)
    assert decide(PAY, retrying(attempts), policy) == Refuse(attempts.last)


def test_a_crash_does_not_make_a_later_cancellation_a_question():
    inherited = attempted(NO_OUTCOME)
    current = attempted(NO_OUTCOME, after=inherited)
    assert decide(PAY, History(inherited, current), ORDINARY) == Refuse(current.last)


def test_confirm_retries_does_not_make_a_timeout_a_question():
    inherited = attempted(Outcome.UNKNOWN)
    assert decide(PAY, resumed(inherited), CONFIRMING) == Refuse(inherited.last)


@pytest.mark.parametrize(("outcome", "expected"), [(NO_OUTCOME, Run), (Outcome.UNKNOWN, Refuse)])
def test_a_sub_agent_carries_on_after_a_crash_but_not_after_a_timeout(outcome, expected):
    history = resumed(attempted(outcome))
    assert decide(PAY, history, SUB_AGENT) == about_last(expected, history)


@pytest.mark.parametrize("policy", EVERY_POLICY)
@pytest.mark.parametrize(("outcome", "expected"), [(NO_OUTCOME, Ask), (Outcome.UNKNOWN, Refuse)])
def test_the_policy_of_one_tool_does_not_settle_a_doubt_about_another(policy, outcome, expected):
    history = resumed(attempted(outcome, NOTE))
    assert decide(PAY, history, policy) == about_last(expected, history)
