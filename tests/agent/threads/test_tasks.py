"""Task paths. Interrupt ids and sub-agents' logs are keyed by these texts, so they must never change."""

import pytest

from toolcall.agent.threads.tasks import TaskPath, is_within


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (TaskPath("audit.before_model"), "audit.before_model"),
        (TaskPath("a", revision=2), "a~2"),
        (TaskPath("a").in_tool(0, None), "a/0"),
        (TaskPath("a").in_tool(1, "refund"), "a/1/refund"),
        (TaskPath("a", revision=2).in_tool(0, "refund"), "a~2/0/refund"),
    ],
)
def test_the_text_of_a_path(path, text):
    assert str(path) == text


def test_a_wrapper_is_not_in_the_tool():
    assert not TaskPath("a", revision=1).is_in_tool


def test_the_first_attempt_is_in_the_tool():
    assert TaskPath("a").in_tool(0, None).is_in_tool


@pytest.mark.parametrize("call_id", ["a", "a/b~1"])
@pytest.mark.parametrize("revision", [0, 1])
def test_a_tool_is_within_its_call(call_id, revision):
    path = TaskPath(call_id, revision).in_tool(0, None)
    assert is_within(str(path), call_id)


def test_a_tool_is_not_within_a_call_whose_id_starts_the_same():
    path = TaskPath("call_10").in_tool(0, None)
    assert not is_within(str(path), "call_1")
