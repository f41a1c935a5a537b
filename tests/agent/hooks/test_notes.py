"""A middleware finds its own notes again after a deploy, or the run raises. It never starts from nothing."""

import pytest

from toolcall.agent import InMemorySaver, ThreadMismatchError
from toolcall.agent.middleware import AgentMiddleware, ToolCallLimitMiddleware

from ..kit import GO, Bank, build, call, delegate, subagent


class Ours(ToolCallLimitMiddleware):
    pass


class Theirs(ToolCallLimitMiddleware):
    pass


def limit(cls=ToolCallLimitMiddleware, name=None, **settings):
    middleware = cls(thread_limit=1, **settings)
    middleware.name = name or middleware.name
    return middleware


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture(params=["own", "subagent's"])
def turn(request, invoke, bank):
    """Deploys some middleware, and runs one more turn of the thread, which tries to pay."""
    saver = InMemorySaver()

    def run(*middleware):
        if request.param == "own":
            agent = build(bank.tools, [call("a")], [], [call("b")], saver=saver, middleware=middleware)
        else:
            inner = subagent(bank.tools, [call("a")], middleware=middleware)
            agent = build([inner.as_tool()], [delegate()], [], [delegate(id="p")], saver=saver)
        invoke(agent, GO)

    return run


@pytest.mark.parametrize(
    ("before", "after"), [(ToolCallLimitMiddleware, Ours), (Ours, ToolCallLimitMiddleware), (Ours, Theirs)]
)
def test_a_change_of_subclass_keeps_the_count(turn, bank, before, after):
    turn(limit(before))
    turn(limit(after))
    assert bank.paid == [1]


def test_reordered_and_subclassed_limits_each_keep_their_own(turn, bank):
    turn(limit(tool_name="pay"), limit(tool_name="note"))
    turn(limit(Ours, tool_name="note"), limit(Ours, tool_name="pay"))
    assert bank.paid == [1]


def test_a_limit_on_another_tool_does_not_inherit_the_count(turn, bank):
    turn(limit(tool_name="pay"))
    turn(limit())
    assert bank.paid == [1, 1]


@pytest.mark.parametrize(("before", "after"), [(None, "daily"), ("daily", None), ("daily", "weekly")])
def test_a_new_name_raises(turn, bank, before, after):
    turn(limit(name=before))
    with pytest.raises(ThreadMismatchError, match="may be the same one"):
        turn(limit(name=after))
    assert bank.paid == [1]


def test_two_heirs_raise(turn):
    turn(limit())
    with pytest.raises(ThreadMismatchError, match="may be the same one"):
        turn(limit(Ours), limit(Theirs))


def test_an_empty_middleware_of_the_old_name_says_that_the_new_one_is_another(turn, bank):
    turn(limit(name="daily"))
    retired = AgentMiddleware()
    retired.name = "daily"
    turn(limit(name="weekly"), retired)
    assert bank.paid == [1, 1]


class Counting(AgentMiddleware):
    def before_agent(self, state, runtime):
        notes = runtime.notes(self)
        self.count = notes["count"] = notes.get("count", 0) + 1


class Visits(Counting):
    pass


class Sales(Counting):
    pass


@pytest.mark.parametrize(("before", "after", "count"), [(Counting, Visits, 2), (Visits, Sales, 1)])
def test_a_users_own_class_passes_its_notes_to_a_subclass_but_not_to_a_sibling(turn, before, after, count):
    turn(before())
    later = after()
    turn(later)
    assert later.count == count


@pytest.mark.parametrize(("lifetime", "counts"), [("thread", [1, 2, 3]), ("run", [1, 2, 3]), ("local", [1, 1, 1])])
def test_a_middleware_that_covers_subagents_shares_all_but_its_local_notes(invoke, lifetime, counts):
    seen = []

    class Everywhere(AgentMiddleware):
        covers_subagents = True

        def before_agent(self, state, runtime):
            notes = runtime.notes(self, lifetime)
            notes["count"] = notes.get("count", 0) + 1
            seen.append(notes["count"])

    invoke(build([subagent([]).as_tool()], [delegate()], [delegate(id="p")], middleware=[Everywhere()]), GO)
    assert seen == counts
