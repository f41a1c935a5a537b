"""Finding a structured answer among other text."""

import pytest

from toolcall import AIMessage
from toolcall.chat_models.structured import AnswerFormat
from toolcall.errors import StructuredOutputValidationError

FORMAT = AnswerFormat({"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]})
ANSWER = '{"note": "final"}'
DRAFT = '{"note": "draft"}'


def fenced(text, language="json"):
    return f"```{language}\n{text}\n```"


@pytest.mark.parametrize(
    "text",
    [
        f"<think>\nPerhaps {DRAFT}.\n</think>\n\n{ANSWER}",
        f"\n<thinking>{fenced(DRAFT)}</thinking>Here:\n{fenced(ANSWER)}",
        f"[THINK]Easy.[/THINK]{ANSWER}",
        f"Perhaps {fenced(DRAFT)}\n</think>\n\n{ANSWER}",
        f"Here you are:\n{fenced(ANSWER)}\nAnything else?",
        f"Here you are:\r\n```JSON\r\n{ANSWER}\r\n```",
        f"It is ```{ANSWER}```.",
        f"````json\n{ANSWER}\n````",
        f"```json{ANSWER}```",
        fenced(ANSWER, language=""),
    ],
)
def test_the_answer_is_found(text):
    assert FORMAT.from_text(AIMessage(text)) == {"note": "final"}


@pytest.mark.parametrize("note", ["a </think> b", "<think>a</think>", "```sh ls```"])
@pytest.mark.parametrize("form", ["{}", fenced("{}"), "Here:\n" + fenced("{}"), "<think>Hm.</think>{}"])
def test_marks_inside_the_answer_are_its_own(note, form):
    text = form.format(f'{{"note": "{note}"}}')
    assert FORMAT.from_text(AIMessage(text)) == {"note": note}


@pytest.mark.parametrize(
    "text",
    [
        f"<think>{fenced(DRAFT)}",
        f"<think>{fenced(DRAFT)}</think>I cannot say.",
        f"{fenced(DRAFT)}\nOr rather:\n{fenced(ANSWER)}",
        f"{fenced(DRAFT)}\nOr rather:\n```json\n",
        f"{fenced(DRAFT)}\nOr rather: {ANSWER}",
        f"Here:\n```json\n{ANSWER}",
        f"I would not say {DRAFT}.",
    ],
)
def test_a_doubtful_answer_is_refused(text):
    with pytest.raises(StructuredOutputValidationError):
        FORMAT.from_text(AIMessage(text))


def test_a_block_in_a_reply_that_was_cut_off_later_is_refused():
    reply = AIMessage(f"{fenced(DRAFT)}\nWait, that is", finish_reason="length")
    with pytest.raises(StructuredOutputValidationError, match="raise max_tokens"):
        FORMAT.from_text(reply)
