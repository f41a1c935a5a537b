"""The work of reviewing a reply grows in step with its calls."""

from collections import Counter
from typing import Annotated

import pytest
from pydantic import AfterValidator

from toolcall import tool
from toolcall.agent import Command
from toolcall.agent.middleware import AgentMiddleware, ToolCallLimitMiddleware

from ...kit import GO, build, call, gate
from .support import modes


def work_for(invoke, mode, size, others=()):
    """Return how often each piece of a user's code is called while `size` calls are asked about and approved."""
    counts = Counter()

    def counted(name):
        def count(value, *_):
            counts.update([name])
            return value

        return count

    class Filter(AgentMiddleware):
        def filter_logged(self, value, context):
            counts.update(["filter"])

    @tool
    def pay(amount: Annotated[int, AfterValidator(counted("validator"))]) -> str:
        """Pay."""
        counts.update(["tool"])

    counting = gate(mode, when=counted("when"), description=counted("description"))
    agent = build([pay], [call(f"c{number}") for number in range(size)], middleware=[counting, Filter(), *others])
    config = {"configurable": {"thread_id": "t"}, "max_concurrency": 1}  # So that no two threads count at once.
    questions = invoke(agent, GO, config)["__interrupt__"]
    answers = {question.id: [{"type": "approve"}] * len(question.tool_call_ids) for question in questions}
    invoke(agent, Command(resume=answers), config)
    return counts


@modes
def test_each_call_is_judged_described_and_run_once(invoke, mode):
    counts = work_for(invoke, mode, 12)
    assert counts["when"] == 12
    assert counts["description"] == 12
    assert counts["tool"] == 12


@modes
@pytest.mark.parametrize("others", [[], [ToolCallLimitMiddleware(run_limit=99)]], ids=["alone", "with a limit"])
def test_four_times_the_calls_take_four_times_the_work(invoke, mode, others):
    small = work_for(invoke, mode, 6, others)
    large = work_for(invoke, mode, 24, others)
    assert 0 < large["validator"] <= 4 * small["validator"]
    assert 0 < large["filter"] <= 4 * small["filter"]
