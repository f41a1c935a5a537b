"""What a `context_overflow` error says in an agent."""

import pytest

from toolcall import AIMessage, HumanMessage, ProviderError, ToolMessage
from toolcall.agent import create_agent
from toolcall.testing import ScriptedModel

LONG = "secret " * 4000


def history(question="Hi", **results):
    """A question, and a call and its result for each tool."""
    messages = [HumanMessage(question)]
    for name, content in results.items():
        messages.append(AIMessage(tool_calls=[{"name": name, "args": {}, "id": f"call_{name}"}]))
        messages.append(ToolMessage(content, tool_call_id=f"call_{name}"))
    return messages


def overflow():
    return ProviderError("Too long.", "context_overflow", status=400)


def error_text(messages, error, stream_mode="values"):
    agent = create_agent(ScriptedModel([error]))
    with pytest.raises(ProviderError) as raised:
        list(agent.stream({"messages": messages}, stream_mode=stream_mode))
    assert raised.value is error
    return str(error)


@pytest.mark.parametrize("stream_mode", ["values", "messages"])
def test_it_names_the_longest_result_and_the_way_out_and_quotes_nothing(stream_mode):
    text = error_text(history(dump=LONG, ping="OK"), overflow(), stream_mode)
    assert text.startswith("Too long.\nThe result of 'dump' (call 'call_dump') takes about 7,000 of")
    assert "ToolResultLimitMiddleware(max_tokens=" in text
    assert "Summarization" not in text
    assert "secret" not in text


def test_a_text_file_counts_as_its_text():
    file = {"type": "file", "base64": LONG.encode() * 2, "mime_type": "text/plain"}
    assert "'export'" in error_text(history(dump=LONG, export=[file]), overflow())


def test_it_suggests_a_summary_too_if_most_of_the_request_is_elsewhere():
    assert "SummarizationMiddleware" in error_text(history(a=LONG, b=LONG, c=LONG), overflow())


@pytest.mark.parametrize("messages", [history(LONG), history(ping="OK"), history(LONG * 20, dump=LONG)])
def test_a_result_that_is_not_the_cause_is_not_blamed(messages):
    assert error_text(messages, overflow()) == "Too long."


def test_another_kind_of_error_is_unchanged():
    assert error_text(history(dump=LONG), ProviderError("No.", "bad_request")) == "No."


def test_an_error_that_is_raised_twice_is_explained_once():
    error = overflow()
    assert error_text(history(dump=LONG), error) == error_text(history(dump=LONG), error)
