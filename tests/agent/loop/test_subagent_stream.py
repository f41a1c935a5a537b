"""What a sub-agent streams passes the filters of every agent above it."""

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import ToolRuntime, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware, PIIMiddleware, filter_message
from toolcall.testing import ScriptedModel

from ..driving import as_kind, both_streams, calls, streamed
from ..kit import CONFIG, build, delegate, subagent
from ..wrappers import apologising

ADDRESS = "lena@flats.example"
REDACTED = "[REDACTED_EMAIL]"

filtered_modes = pytest.mark.parametrize("mode", ["updates", "values", "messages", "tools"])


def scrubbing(kind="email", **settings):
    return PIIMiddleware(kind, apply_to_output=True, apply_to_tool_results=True, **settings)


@tool
def look_up(who: str, runtime: ToolRuntime) -> str:
    """Look someone up."""
    runtime.stream_writer("Looking")
    return f"Found {who}"


def clerk(who=ADDRESS, tool=look_up, **settings):
    model = ScriptedModel([calls("look_up", who=who), AIMessage(f"It is {who}")])
    return create_agent(model, [tool], name="inner", **settings)


def above(inner, *middleware):
    return subagent([inner.as_tool()], [delegate()], middleware=middleware)


def from_depth(depth, agent, way, mode):
    items = streamed(agent, way, mode, subgraphs=True)
    return [item for namespace, item in items if len(namespace) == depth]


@both_streams
@filtered_modes
@pytest.mark.parametrize("depth", [1, 2])
def test_the_outermost_filter_covers_the_whole_stream(way, mode, depth):
    inner = clerk() if depth == 1 else above(clerk())
    text = repr(from_depth(depth, above(inner, scrubbing()), way, mode))
    assert f"Found {REDACTED}" in text
    assert "lena" not in text


@both_streams
@filtered_modes
def test_the_filters_of_each_level_apply(way, mode):
    middle = above(clerk(f"{ADDRESS} sk-123"), scrubbing("key", detector=r"sk-\d+"))
    text = repr(from_depth(2, above(middle, scrubbing()), way, mode))
    assert f"Found {REDACTED} [REDACTED_KEY]" in text
    assert "sk-123" not in text


@both_streams
@filtered_modes
def test_a_subagents_question_is_filtered(way, mode):
    inner = clerk(middleware=[HumanInTheLoopMiddleware({"look_up": True})])
    agent = build([inner.as_tool()], [delegate()], middleware=[scrubbing()])
    items = streamed(agent, way, mode, config=CONFIG, subgraphs=True)
    assert REDACTED in repr(agent.get_state(CONFIG).interrupts)
    assert "lena" not in repr(items)


@both_streams
def test_a_reply_is_streamed_once(way):
    items = from_depth(1, above(clerk(), scrubbing()), way, "messages")
    assert "".join(message.text for message, _ in items) == f"Found {REDACTED}It is {REDACTED}"


@both_streams
def test_the_text_of_an_exception_is_filtered(way):
    @tool("look_up")
    def failing(who: str) -> str:
        """Look someone up."""
        raise LookupError(f"No {who}")

    events = from_depth(1, above(clerk(tool=failing, middleware=[apologising]), scrubbing()), way, "tools")
    (error,) = [event for event in events if event["event"] == "tool-error"]
    assert f"No {REDACTED}" in error["message"]


@both_streams
def test_custom_items_pass_as_they_are(way):
    assert from_depth(2, above(above(clerk()), scrubbing()), way, "custom") == ["Looking"]


@both_streams
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_filter_that_edits_in_place_does_not_change_what_the_subagent_sees(way, kind):
    def hide(message, runtime):
        message.content = message.text.replace(ADDRESS, "***")

    inner = clerk()
    updates = from_depth(1, above(inner, filter_message(as_kind(kind, hide))), way, "updates")
    assert updates[-1]["model"]["messages"][0].text == "It is ***"
    assert inner.model.requests[-1].messages[-1].text == f"Found {ADDRESS}"


@both_streams
def test_an_item_that_a_filter_refuses_is_left_out(way):
    inner = create_agent(ScriptedModel([calls("look_up", who=ADDRESS), "Known."]), [look_up], name="inner")
    updates = from_depth(1, above(inner, scrubbing(strategy="block")), way, "updates")
    assert [update["model"]["messages"][0].text for update in updates] == ["Known."]


@both_streams
@filtered_modes
def test_a_subagent_that_runs_the_other_way_is_filtered_too(way, mode):
    def blocking(task: str) -> str:
        clerk().invoke({"messages": task})

    async def awaiting(task: str) -> str:
        await clerk().ainvoke({"messages": task})

    inner = tool("inner", description="Run an agent.")(awaiting if way == "stream" else blocking)
    text = repr(from_depth(1, subagent([inner], [delegate()], middleware=[scrubbing()]), way, mode))
    assert f"Found {REDACTED}" in text
    assert "lena" not in text
