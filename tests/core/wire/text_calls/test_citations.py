import pytest

from .reading import PAY, streamed, whole
from .writers import MARKED, WRITERS

CALL = WRITERS["hermes"]([PAY])
LONG_CALL = WRITERS["hermes"]([("save", {"text": "x" * 30_000})])


def cited(marked, **options):
    """Cite what stands between « and », and return the visible text with the marks where the citation ends up."""
    text = marked.replace("«", "").replace("»", "")
    source = {"url": "https://example.com", "start_index": marked.index("«"), "end_index": marked.index("»") - 1}
    fields = {"annotations": [{"type": "url_citation", "url_citation": source}]}
    message = whole(text, fields=fields, **options)
    assert sum(streamed([text[:5], text[5:], fields], **options)).citations == message.citations
    (citation,) = message.citations
    if "start" not in citation:
        return message.text
    start, end = citation["start"], citation["end"]
    return f"{message.text[:start]}«{message.text[start:end]}»{message.text[end:]}"


@pytest.mark.parametrize("family", MARKED)
def test_a_citation_stays_on_its_own_words_when_they_are_repeated(family):
    call = WRITERS[family]([PAY])
    assert cited(f"Ana?\n{call}\n«Ana» or Ana.") == "Ana?\n\n«Ana» or Ana."


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("<think>Is it Oslo?</think>It is «Oslo».", "It is «Oslo»."),
        ("<think>Is it «Oslo»?</think>It is Oslo.", "It is Oslo."),
        (f"Maybe {CALL}</think>\n{CALL}\n\n«a» a a", "«a» a a"),
        (f"\n{CALL}\n{CALL}\n«a» a a {CALL}\n", "«a» a a "),
        (f"«One {CALL}two» three", "«One two» three"),
        (f"One «two {CALL}\n»", "One «two »"),
        ("Ana. " + CALL.replace("Ana", "«Ana»"), "Ana. "),
        pytest.param(f"{LONG_CALL}«Oslo»" + "." * 30_000, "«Oslo»" + "." * 30_000, id="long"),
    ],
)
def test_a_citation_moves_with_the_text(marked, expected):
    assert cited(marked) == expected


def test_a_reported_call_stays_in_the_text_and_counts_in_the_offsets():
    assert cited(f"<think>Hm.</think>{CALL} «Ana» Ana", text_tool_calls="report") == f"{CALL} «Ana» Ana"
