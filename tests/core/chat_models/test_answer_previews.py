import json

import pytest
from pydantic import BaseModel, Field

from toolcall import AIMessage, AIMessageChunk, BaseChatModel, ProviderError
from toolcall.chat_models import PartialAnswer
from toolcall.errors import StructuredOutputValidationError
from toolcall.testing import PROVIDERS, CutStream, FakeProvider


class Invoice(BaseModel):
    payee: str
    cents: int = Field(gt=0)


FIELDS = {"payee": "ACME Limited of Long Street", "cents": 125000}
TEXT = json.dumps(FIELDS)
REPLIES = {"json_schema": TEXT, "function_calling": AIMessage(tool_calls=[{"name": "Invoice", "args": FIELDS}])}


class Typist(BaseChatModel):
    """Streams a text one character at a time."""

    def __init__(self, text):
        self.text = text
        self.is_closed = False

    def _stream(self, messages, **options):
        try:
            for character in self.text:
                yield AIMessageChunk(character)
        finally:
            self.is_closed = True


def typed(text, schema=Invoice, **settings):
    return Typist(text).with_structured_output(schema, method="json_schema", **settings).stream("Hi")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", REPLIES)
@pytest.mark.parametrize("provider", PROVIDERS)
async def test_previews_come_before_the_validated_answer(provider, method):
    with FakeProvider([REPLIES[method]] * 2) as fake:
        model = fake.model(provider).with_structured_output(Invoice, method=method)
        items = list(model.stream("Hi"))
        assert [item async for item in model.astream("Hi")] == items
        await model.model.aclose()

    *previews, answer = items
    assert answer == Invoice(**FIELDS)
    assert previews[-1] == FIELDS
    assert all(type(preview) is PartialAnswer for preview in previews)


def test_each_preview_shows_more_and_never_part_of_a_number():
    *previews, _ = typed('{"payee": "AB",  "cents": 1250}')
    assert previews == [{"payee": ""}, {"payee": "A"}, {"payee": "AB"}, {"payee": "AB", "cents": 1250}]


def test_an_answer_that_is_a_dict_is_told_from_its_previews():
    *previews, answer = typed(TEXT, Invoice.model_json_schema())
    assert previews[-1] == answer
    assert type(answer) is dict


def test_a_wrapped_answer():
    *previews, answer = typed('{"value": [1, 2]}', list[int])
    assert previews == [{"value": []}, {"value": [1]}, {"value": [1, 2]}]
    assert answer == [1, 2]


def test_a_draft_is_never_previewed():
    text = f'<think>{{"payee": "Draft", "cents": 1}}</think>{TEXT}'
    assert list(typed(text)) == [Invoice(**FIELDS)]


@pytest.mark.parametrize("text", ['{"payee": "A", "cents": 0}', '{"payee": "A", "cents": 12'])
def test_an_invalid_answer_raises_after_its_previews(text):
    stream = typed(text)
    assert next(stream) == {"payee": ""}
    with pytest.raises(StructuredOutputValidationError):
        list(stream)


def test_with_include_raw_the_last_item_has_the_reply():
    *_, result = typed('{"payee": "A", "cents": 0}', include_raw=True)
    assert type(result["raw"]) is AIMessage
    assert result["parsed"] is None
    assert "cents" in str(result["parsing_error"])


def test_a_stream_that_breaks_off_gives_no_answer():
    with FakeProvider([CutStream(TEXT, after=99)]) as fake, pytest.raises(ProviderError):
        model = fake.model("openai").with_structured_output(Invoice)
        for item in model.stream("Hi"):
            assert isinstance(item, PartialAnswer)


async def test_leaving_early_closes_the_models_stream():
    model = Typist(TEXT)
    structured = model.with_structured_output(Invoice, method="json_schema")
    stream = structured.stream("Hi")
    next(stream)
    stream.close()
    assert model.is_closed

    model.is_closed = False
    async_stream = structured.astream("Hi")
    await anext(async_stream)
    await async_stream.aclose()
    assert model.is_closed
