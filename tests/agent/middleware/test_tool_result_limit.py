"""`ToolResultLimitMiddleware`: what the model is sent, and what the thread keeps."""

import json
import random
import re

import pytest

from toolcall import AIMessage, HumanMessage, ProviderError, ToolMessage, tool
from toolcall.agent import InMemorySaver, create_agent
from toolcall.agent.middleware import AgentMiddleware, SummarizationMiddleware, ToolResultLimitMiddleware
from toolcall.messages.block_size import content_size
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel

from .support import calls, last, results

LOG = "\n".join(f"line {number}" for number in range(20_000))
NOTICE = re.compile(r"\n\[\.\.\. (?:([\d,]+) characters?)?.*? left out of this long result \.\.\.\]\n")
IMAGE = {"type": "image", "url": "https://example.com/a.png"}


@tool
def read_log() -> str:
    """Return the log."""
    return LOG


def reads():
    return calls(("read_log", {}))


def limit(max_tokens=200):
    return ToolResultLimitMiddleware(max_tokens=max_tokens)


def sent(content, max_tokens, **fields):
    """The result that the model gets for a stored one with this content."""
    call = AIMessage(tool_calls=[{"name": "read_log", "args": {}, "id": "c"}])
    history = [HumanMessage("Hi"), call, ToolMessage(content, tool_call_id="c", **fields)]
    model = ScriptedModel(["Done."])
    create_agent(model, [read_log], middleware=[limit(max_tokens)]).invoke({"messages": history})
    return model.requests[0].messages[2]


def test_the_model_gets_the_same_start_and_end_on_every_call_and_the_thread_keeps_it_all(run):
    model = ScriptedModel([reads(), reads(), "Done."])
    state = run(create_agent(model, [read_log], middleware=[limit()], checkpointer=InMemorySaver()))

    first = model.requests[1].messages
    assert first[2].text.startswith("line 0\n")
    assert first[2].text.endswith("\nline 19999")
    assert 700 < len(first[2].text) <= 800
    assert model.requests[2].messages[:3] == first
    assert [result.text for result in results(state)] == [LOG, LOG]


def test_a_result_that_just_fits_and_a_long_question_are_unchanged(run):
    assert sent("x" * 800, 200).text == "x" * 800
    assert NOTICE.search(sent("x" * 801, 200).text)

    model = ScriptedModel(["Done."])
    run(create_agent(model, middleware=[limit()]), LOG)
    assert model.requests[0].messages[0].text == LOG


def test_a_long_error_is_still_an_error():
    result = sent(LOG, 200, status="error")
    assert (result.status, result.tool_call_id) == ("error", "c")


@pytest.mark.parametrize("seed", range(40))
def test_any_blocks_fit_and_the_notice_counts_exactly_what_is_missing(seed):
    rng = random.Random(seed)
    alphabet = rng.choice(["ab", "ab \n", "語a ", "😀я"])
    texts = ["".join(rng.choices(alphabet, k=rng.choice([0, 3, 90, 4000]))) for _ in range(6)]
    blocks = [*texts, "z" * 13_000, *[IMAGE] * rng.randrange(4)]
    rng.shuffle(blocks)
    whole = "".join(block for block in blocks if isinstance(block, str))
    max_tokens = rng.choice([25, 100, 3000])

    result = sent(blocks, max_tokens)
    head, missing, tail = NOTICE.split(result.text)
    assert content_size(result.content) <= max_tokens * 4
    assert whole.startswith(head)
    assert whole.endswith(tail)
    assert len(head) + int(missing.replace(",", "")) + len(tail) == len(whole)


@pytest.mark.parametrize("max_tokens", range(60, 70))
def test_no_amount_or_placeholder_is_cut_in_two(max_tokens):
    words = ["1,280.50", "<email_token:12>"]
    head, _, tail = NOTICE.split(sent(" ".join(words * 100), max_tokens).text)
    assert set(head.split()) == set(tail.split()) == set(words)


def test_a_limit_with_no_room_leaves_only_the_notice():
    assert sent(LOG, 1).text == f"\n[... {len(LOG):,} characters left out of this long result ...]\n"


def test_attachments_are_kept_whole_and_in_place_while_they_fit():
    newest = {"type": "image", "url": "https://example.com/b.png"}
    result = sent(["Before", IMAGE, LOG, IMAGE, newest, "After"], 3000)
    assert [block["type"] for block in result.content] == ["text", "text", "image", "text"]
    assert result.content[2]["url"] == newest["url"]
    assert "characters and 2 attachments left out" in result.text

    result = sent(["Pages", IMAGE, IMAGE, IMAGE], 2500)
    assert [block["type"] for block in result.content] == ["text", "image", "image", "text"]
    assert result.text == "Pages\n[... 1 attachment left out of this long result ...]\n"


def test_a_text_file_is_cut_like_text_and_a_large_document_is_left_out():
    csv = {"type": "file", "base64": LOG.encode("utf-16"), "mime_type": "text/csv; charset=utf-16", "filename": "a.csv"}
    text = sent([csv], 2000).text
    assert text.startswith("[File: a.csv]\nline 0\n")
    assert text.endswith("line 19999\n")
    assert len(text) <= 8000

    pdf = {"type": "file", "base64": b"%PDF-1.7" + bytes(1_000_000), "mime_type": "application/pdf"}
    assert "1 attachment left out" in sent([pdf], 2000).content


def test_a_providers_own_data_is_never_shown_as_text():
    result = sent([{"type": "native", "origin": "anthropic", "native": {"data": "opaque"}}, LOG], 200)
    assert "opaque" not in result.text


def test_a_block_of_an_unknown_kind_is_cut_as_json():
    text = sent([{"type": "search_result", "content": LOG}], 200).text
    assert "search_result" in text
    assert len(text) <= 800


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_provider_accepts_the_shortened_result(provider):
    with FakeProvider([reads(), "Done."]) as server:
        create_agent(server.model(provider), [read_log], middleware=[limit()]).invoke({"messages": "Hi"})
    body = json.dumps(server.requests[1].body)
    assert "characters left out" in body
    assert "line 10000" not in body
    assert server.requests[1].violations == []


@pytest.mark.parametrize("next_input", [None, "Well?"])
def test_it_frees_a_thread_that_a_long_result_has_stopped(run, next_input):
    saver = InMemorySaver()
    overflowing = ScriptedModel([reads(), ProviderError("Too long.", "context_overflow")])
    with pytest.raises(ProviderError, match="ToolResultLimitMiddleware"):
        run(create_agent(overflowing, [read_log], checkpointer=saver))

    model = ScriptedModel(["Done."])
    state = run(create_agent(model, [read_log], middleware=[limit()], checkpointer=saver), next_input)
    assert len(model.requests[0].messages[2].text) <= 800
    assert [result.text for result in results(state)] == [LOG]
    assert last(state) == "Done."


@pytest.mark.parametrize("order", [1, -1])
class TestBesideSummarization:
    def test_what_is_left_out_does_not_trigger_a_summary(self, run, order):
        writer = ScriptedModel(["Summary."])
        summarize = SummarizationMiddleware(writer, trigger=("tokens", 1000), keep=("messages", 2))
        model = ScriptedModel([reads(), reads(), "Done."])
        state = run(create_agent(model, [read_log], middleware=[summarize, limit()][::order]))
        assert not writer.requests
        assert [result.text for result in results(state)] == [LOG, LOG]

    @pytest.mark.parametrize("cause", ["trigger", "overflow"])
    def test_one_call_summarizes_a_long_result_and_a_kept_one_stays_whole(self, run, order, cause):
        writer = ScriptedModel(["Summary."])
        replies = [reads(), reads(), "Done."]
        trigger = ("messages", 5)
        if cause == "overflow":
            replies.insert(2, ProviderError("Too long.", "context_overflow"))
            trigger = None
        summarize = SummarizationMiddleware(writer, trigger=trigger, keep=("messages", 2))
        model = ScriptedModel(replies)
        state = run(create_agent(model, [read_log], middleware=[summarize, limit()][::order]))

        (request,) = writer.requests
        assert "characters left out" in request.messages[0].text
        assert state["messages"][0].text.endswith("Summary.")
        assert len(model.requests[-1].messages[-1].text) <= 800
        assert [result.text for result in results(state)] == [LOG]


def test_a_summary_counts_what_a_users_own_hook_sends(run):
    class Hide(AgentMiddleware):
        async def shorten_for_model(self, messages):
            return [each.model_copy(update={"content": each.text[:6]}) for each in messages]

    writer = ScriptedModel(["Summary."])
    summarize = SummarizationMiddleware(writer, trigger=("tokens", 1000), keep=("messages", 2))
    model = ScriptedModel([reads(), reads(), "Done."])
    run(create_agent(model, [read_log], middleware=[summarize, Hide()]))
    assert not writer.requests
    assert model.requests[-1].messages[-1].text == "line 0"


@pytest.mark.parametrize("value", [0, -1, 1.5, True, "100", None])
def test_a_bad_limit_is_refused(value):
    with pytest.raises(ValueError, match="max_tokens must be a whole number"):
        limit(value)
