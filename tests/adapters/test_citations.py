"""Each wire's citations. The bodies are written from the SDKs' types; none is a provider's own traffic."""

import copy
import json

import pytest

from toolcall import AIMessage, get_adapter, init_chat_model
from toolcall.messages import dumps, loads
from toolcall.testing.canned_server import CannedResponse, canned_server

from .wires import WIRES, build

LEAD = "Café ☕ news: "
CLAIM = "rates fell"
TEXT = f"{LEAD}{CLAIM}."
START = len(LEAD)
END = START + len(CLAIM)
URL = "https://example.com/rates"
PASSAGE = {"start": START, "end": END}
PAGE = {"url": URL, "title": "Rates"}
OFFSETS = {"start_index": START, "end_index": END}


def anthropic(*citations):
    texts = [(LEAD, ()), (CLAIM, citations), (".", ())]
    content = [{"type": "text", "text": text, "citations": [*cited]} for text, cited in texts]
    events = [{"type": "message_start", "message": {"content": []}}]
    for index, (text, cited) in enumerate(texts):
        deltas = [{"type": "citations_delta", "citation": citation} for citation in cited]
        deltas.append({"type": "text_delta", "text": text})
        events.append({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
    events += [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}]
    return "anthropic", {"content": content, "stop_reason": "end_turn"}, events


def bedrock(citation):
    cited = {"citationsContent": {"content": [{"text": CLAIM}], "citations": [citation]}}
    body = {"output": {"message": {"content": [{"text": LEAD}, cited, {"text": "."}]}}, "stopReason": "end_turn"}
    deltas = [(0, {"text": LEAD}), (1, {"citation": citation}), (1, {"text": CLAIM}), (2, {"text": "."})]
    events = [{"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}} for index, delta in deltas]
    return "bedrock", body, [*events, {"messageStop": {"stopReason": "end_turn"}}]


def cohere(citation):
    message = {"content": [{"type": "text", "text": TEXT}], "citations": [citation]}
    events = [
        {"type": "content-delta", "index": 0, "delta": {"message": {"content": {"text": TEXT}}}},
        {"type": "citation-start", "index": 0, "delta": {"message": {"citations": citation}}},
        {"type": "message-end", "delta": {"finish_reason": "COMPLETE"}},
    ]
    return "cohere", {"message": message, "finish_reason": "COMPLETE"}, events


def candidate(text, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **fields}]}


def gemini(**fields):
    events = [candidate(LEAD), candidate(f"{CLAIM}.", finishReason="STOP", **fields)]
    return "gemini", candidate(TEXT, finishReason="STOP", **fields), events


def grounded(**segment):
    support = {"segment": segment, "groundingChunkIndices": [0]}
    return {"groundingChunks": [{"web": {"uri": URL, "title": "Rates"}}], "groundingSupports": [support]}


def chat(message=(), *, prefix="openai-chat", content=TEXT, **top):
    body = {"id": "c", "choices": [{"message": {"content": content, **dict(message)}, "finish_reason": "stop"}], **top}
    events = [
        {"id": "c", "choices": [{"delta": {"content": content}}]},
        {"id": "c", "choices": [{"delta": dict(message)}], **top},
        {"id": "c", "choices": [{"delta": {}, "finish_reason": "stop"}], **top},
    ]
    return prefix, body, events


def responses(annotation):
    """The annotation is in the second piece of the second message, and counts from the start of that piece."""
    pieces = [{"type": "output_text", "text": LEAD[4:]}]
    pieces.append({"type": "output_text", "text": f"{CLAIM}.", "annotations": [annotation]})
    items = [
        {"type": "message", "id": "m1", "content": [{"type": "output_text", "text": LEAD[:4]}]},
        {"type": "message", "id": "m2", "content": pieces},
    ]
    body = {"status": "completed", "output": items}
    events = [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items)]
    return "openai", body, [*events, {"type": "response.completed", "response": body}]


IN_BYTES = {"startIndex": len(LEAD.encode()), "endIndex": len((LEAD + CLAIM).encode())}
MISTRAL_CONTENT = [
    {"type": "text", "text": LEAD},
    {"type": "reference", "reference_ids": [1]},
    {"type": "text", "text": CLAIM},
    {"type": "reference", "reference_ids": [2]},
    {"type": "text", "text": "."},
]
CASES = {
    "anthropic web": (
        anthropic({"type": "web_search_result_location", **PAGE, "cited_text": "Down.", "encrypted_index": "x"}),
        [{**PAGE, "quote": "Down.", **PASSAGE}],
    ),
    "anthropic document": (
        anthropic({"type": "page_location", "document_index": 0, "document_title": "Q3", "start_page_number": 4}),
        [{"source_id": "0", "title": "Q3", "page": 4, **PASSAGE}],
    ),
    "bedrock": (
        bedrock({"sourceContent": [{"text": "Down."}], "location": {"documentPage": {"documentIndex": 1, "start": 4}}}),
        [{"source_id": "1", "quote": "Down.", "page": 4, **PASSAGE}],
    ),
    "cohere": (
        cohere({**PASSAGE, "text": CLAIM, "sources": [{"id": "doc:0", "document": PAGE}, {"id": "call_1:0"}]}),
        [{**PAGE, "source_id": "doc:0", **PASSAGE}, {"source_id": "call_1:0", **PASSAGE}],
    ),
    "cohere plan": (
        cohere({"start": 0, "end": 4, "type": "PLAN", "sources": [{"id": "doc:0"}]}),
        [{"source_id": "doc:0"}],
    ),
    "gemini counts bytes": (gemini(groundingMetadata=grounded(**IN_BYTES)), [{**PAGE, **PASSAGE}]),
    "gemini words outrank offsets": (
        gemini(groundingMetadata=grounded(endIndex=len(CLAIM), text=CLAIM)),
        [{**PAGE, **PASSAGE}],
    ),
    "gemini words that are not there": (gemini(groundingMetadata=grounded(endIndex=4, text="rose")), [PAGE]),
    "gemini recites": (
        gemini(citationMetadata={"citationSources": [{"uri": URL, **IN_BYTES}]}),
        [{"url": URL, **PASSAGE}],
    ),
    "chat": (chat({"annotations": [{"url_citation": {**PAGE, **OFFSETS}}]}), [{**PAGE, **PASSAGE}]),
    "chat past the end": (chat({"annotations": [{"url_citation": {**PAGE, **OFFSETS, "end_index": 99}}]}), [PAGE]),
    "chat zeros": (chat({"annotations": [{"url_citation": {**PAGE, "start_index": 0, "end_index": 0}}]}), [PAGE]),
    "chat lists": (
        chat(citations=["https://example.com/a", URL], search_results=[PAGE]),
        [{"url": "https://example.com/a"}, PAGE],
    ),
    "chat search results alone": (chat(search_results=[PAGE]), [PAGE]),
    "groq": (chat({"executed_tools": [{"search_results": {"results": [PAGE]}}]}, prefix="groq"), [PAGE]),
    "mistral": (
        chat(prefix="mistral", content=MISTRAL_CONTENT),
        [{"source_id": "1", "start": START, "end": START}, {"source_id": "2", "start": END, "end": END}],
    ),
    "responses web": (
        responses({"type": "url_citation", **PAGE, "start_index": 0, "end_index": len(CLAIM)}),
        [{**PAGE, **PASSAGE}],
    ),
    "responses file": (
        responses({"type": "file_citation", "file_id": "file-1", "filename": "q3.pdf", "index": len(CLAIM)}),
        [{"source_id": "file-1", "title": "q3.pdf", "start": END, "end": END}],
    ),
}
each_case = pytest.mark.parametrize(("exchange", "expected"), CASES.values(), ids=CASES)


@each_case
def test_whole_streamed_and_reloaded_replies_have_the_same_citations(exchange, expected):
    prefix, body, events = exchange
    whole = get_adapter(prefix).parse(body)
    streamed = get_adapter(prefix).parse_stream(events)
    for reply in (whole, streamed, loads(dumps(whole))):
        assert reply.text == TEXT
        assert reply.citations == expected


@each_case
def test_a_cited_reply_continues_on_every_wire(exchange, expected):
    prefix, body, _ = exchange
    reply = get_adapter(prefix).parse(body)
    for wire in WIRES:
        request, _ = build(wire, ["Hi", reply, "More."])
        assert CLAIM in str(request)


def spoiled(value, junk):
    """Yield copies of a JSON value, each with one of the values inside it replaced."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        for replacement in (junk, *spoiled(value[key], junk)):
            changed = copy.copy(value)
            changed[key] = replacement
            yield changed


@pytest.mark.parametrize("junk", [None, "\ud800", -1, 10**30, 1.5, [], [[]], {"a": {}}], ids=ascii)
@pytest.mark.parametrize(
    ("write", "citation"),
    [
        (anthropic, {**PAGE, "cited_text": "Down.", "document_index": 0}),
        (bedrock, {"sourceContent": [{"text": "Down."}], "location": {"web": {"url": URL}}}),
        (cohere, {**PASSAGE, "text": CLAIM, "sources": [{"id": "doc:0", "document": PAGE}]}),
        (lambda given: gemini(groundingMetadata=given), grounded(**IN_BYTES, text=CLAIM)),
        (lambda given: chat({"annotations": given}), [{"url_citation": {**PAGE, **OFFSETS}}]),
        (lambda given: chat(**given), {"citations": [URL], "search_results": [PAGE]}),
        (responses, {**PAGE, **OFFSETS}),
    ],
)
def test_a_misshapen_citation_never_fails_its_reply(write, citation, junk):
    for changed in spoiled(citation, junk):
        prefix, body, events = write(changed)
        for reply in (get_adapter(prefix).parse(body), get_adapter(prefix).parse_stream(events)):
            assert reply.text == TEXT
            assert all(0 <= cited.get("start", 0) <= cited.get("end", 0) <= len(TEXT) for cited in reply.citations)


def test_gemini_supports_may_come_after_their_sources():
    grounding = grounded(**IN_BYTES)
    events = [
        candidate(LEAD, groundingMetadata={"groundingChunks": grounding["groundingChunks"]}),
        candidate(f"{CLAIM}.", groundingMetadata={"groundingSupports": grounding["groundingSupports"]}),
        candidate("", finishReason="STOP", groundingMetadata=grounding),
    ]
    assert get_adapter("gemini").parse_stream(events).citations == [{**PAGE, **PASSAGE}]


def test_each_response_of_a_continued_gemini_reply_has_its_own_sources():
    other = grounded(endIndex=3) | {"groundingChunks": [{"web": {"title": "Other"}}]}
    bodies = [
        candidate(LEAD, finishReason="CONTINUATION", continuationToken="YQ==", groundingMetadata=other),
        candidate(f"{CLAIM}.", finishReason="STOP", groundingMetadata=grounded(endIndex=len(CLAIM))),
    ]
    with canned_server([CannedResponse(200, json.dumps(body).encode()) for body in bodies], []) as url:
        reply = init_chat_model("gemini:m", base_url=url, api_key="test").invoke("Hi")
    assert reply.citations == [{"title": "Other", "start": 0, "end": 3}, {**PAGE, **PASSAGE}]


def test_a_reply_without_citations_gains_no_metadata():
    prefix, body, _ = chat({"annotations": []})
    reply = get_adapter(prefix).parse(body)
    assert reply.citations == []
    assert "citations" not in reply.response_metadata


def test_an_applications_own_metadata_is_not_taken_for_citations():
    assert AIMessage("Hi", response_metadata={"citations": [URL]}).citations == []
    assert AIMessage("Hi", response_metadata={"citations": 3}).citations == []
