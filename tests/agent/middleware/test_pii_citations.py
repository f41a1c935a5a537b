import pytest

from toolcall import AIMessage
from toolcall.agent import SqliteSaver, create_agent
from toolcall.agent.middleware import PIIMiddleware
from toolcall.testing import ScriptedModel

from .support import THREAD

EMAIL = "ann.longname@example.com"
TEXT = f"Write to {EMAIL} today. Rates fell."


def cited(words, **source):
    start = TEXT.index(words)
    return {"start": start, "end": start + len(words), **source}


def agent_that_cites(citations, strategy="redact", **options):
    model = ScriptedModel([AIMessage(TEXT, response_metadata={"citations": citations})])
    return create_agent(model, middleware=[PIIMiddleware("email", strategy=strategy, apply_to_output=True)], **options)


def passages(reply):
    return [reply.text[citation["start"] : citation["end"]] for citation in reply.citations]


@pytest.mark.parametrize("strategy", ["redact", "mask", "hash", "tokenize"])
def test_citations_are_filtered_and_keep_their_passages_in_a_stored_thread(run, strategy, tmp_path):
    citations = [
        cited("Write", title=f"Mail from {EMAIL}"),
        cited("Rates fell", quote=f"Ask {EMAIL}.", url=f"https://example.com/?to={EMAIL}"),
    ]
    with SqliteSaver(tmp_path / "threads.db") as saver:
        chunks = run.stream(agent_that_cites(citations, strategy, checkpointer=saver))
    with SqliteSaver(tmp_path / "threads.db") as saver:
        reply = agent_that_cites([], strategy, checkpointer=saver).get_state(THREAD).values["messages"][-1]

    assert passages(reply) == ["Write", "Rates fell"]
    assert EMAIL not in repr(reply.citations)
    assert sum(chunk for chunk, _ in chunks).citations == reply.citations


def test_a_passage_with_a_part_of_a_value_gets_its_whole_replacement(run):
    reply = run(agent_that_cites([cited("to ann", title="A"), cited("com today", title="B")]))["messages"][-1]
    assert passages(reply) == ["to [REDACTED_EMAIL]", "[REDACTED_EMAIL] today"]


def test_offsets_that_cannot_be_moved_are_left_out(run):
    reply = run(agent_that_cites([{"start": "top", "end": 3, "title": "A"}]))["messages"][-1]
    assert reply.citations == [{"title": "A"}]
