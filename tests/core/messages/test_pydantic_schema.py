"""Messages keep every field in Pydantic models and FastAPI routes, and have Pydantic's everyday methods."""

from decimal import Decimal

import jsonschema
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel, TypeAdapter, ValidationError

from toolcall import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from toolcall.messages import AnyMessage, convert_to_messages

from .support import PNG, pieces

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CALL = {"name": "pay", "args": {"cents": 5}, "id": "a", "type": "tool_call"}
MARK = {"type": "tool_call", "id": "a", "origin": "gemini", "native": {"thoughtSignature": "s"}}
REPLY = AIMessage(
    [MARK, "On it."],
    tool_calls=[CALL],
    invalid_tool_calls=[{"name": "pay", "args": "{", "id": "b", "kind": "cut_off"}],
    finish_reason="length",
    usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3, "input_token_details": {"cache_read": 1}},
    response_metadata={"origin": "gemini"},
)
HISTORY = [
    SystemMessage("Be brief."),
    HumanMessage(["Pay.", PNG], id="m1", name="amy", additional_kwargs={"tab": 2}),
    REPLY,
    ToolMessage("No.", tool_call_id="a", status="error", artifact={"sum": Decimal("0.10"), "raw": (b"\xff",)}),
    RemoveMessage("m0"),
]
MESSAGES = TypeAdapter(list[AnyMessage])


@pytest.fixture
def client():
    app = FastAPI()

    @app.post("/echo")
    def echo(messages: list[AnyMessage]) -> list[AnyMessage]:
        app.state.received = messages
        return messages

    return TestClient(app)


def test_a_route_keeps_every_field_both_ways(client):
    sent = MESSAGES.dump_python(HISTORY, mode="json")
    assert client.post("/echo", json=sent).json() == sent
    assert client.app.state.received == HISTORY
    assert [message["type"] for message in sent] == ["system", "human", "ai", "tool", "remove"]


def test_a_route_takes_role_dicts(client):
    assert client.post("/echo", json=[{"role": "user", "content": "Hi"}]).status_code == 200
    assert client.app.state.received == [HumanMessage("Hi")]


@pytest.mark.parametrize(
    "wrong",
    [
        7,
        {"content": "Who?"},
        {"type": ["ai"], "content": ""},
        {"type": "tool", "content": "No id."},
        {"type": "remove", "content": ""},
        {"type": "human", "content": 7},
        {"type": "ai", "content": "", "tool_calls": [{"name": "pay", "args": "{}"}]},
        {"type": "tool", "content": "", "tool_call_id": "a", "artifact": {"$toolcall": "Decimal", "value": "x"}},
        {"role": "assistant", "tool_calls": [7]},
        {"role": "user", "content": "Hi", "id": ["m1"]},
    ],
)
def test_a_route_refuses_what_is_not_a_message(client, wrong):
    assert client.post("/echo", json=[wrong]).status_code == 422


def test_the_api_describes_each_kind_of_message(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["AIMessage"]["properties"]["tool_calls"]["items"] == {"$ref": "#/components/schemas/ToolCall"}
    assert set(schemas["ToolMessage"]["required"]) == {"type", "content", "tool_call_id"}


@pytest.mark.parametrize("mode", ["validation", "serialization"])
def test_the_json_schema_fits_messages_and_nothing_else(mode):
    validator = jsonschema.Draft202012Validator(MESSAGES.json_schema(mode=mode))
    validator.validate(MESSAGES.dump_python(HISTORY, mode="json"))
    assert not validator.is_valid([{"type": "tool", "content": "No id."}])
    assert validator.is_valid([{"role": "user", "content": "Hi"}]) == (mode == "validation")


def test_fields_of_one_class_and_of_unions():
    class Turn(BaseModel):
        reply: AIMessage
        said: HumanMessage | ToolMessage | str | None = None

    for said in (HISTORY[1], HISTORY[3], "Hi", None):
        turn = Turn(reply=REPLY, said=said)
        assert turn.reply is REPLY
        assert Turn.model_validate_json(turn.model_dump_json()) == turn
        assert Turn.model_validate(turn.model_dump()) == turn
    assert Turn(reply={"content": "Hi"}).reply == AIMessage("Hi")
    with pytest.raises(ValidationError, match="should be 'ai'"):
        Turn(reply=HumanMessage("Hi"))


def test_model_dump():
    message = HumanMessage("Hi")
    assert message.model_dump() == {"type": "human", "content": "Hi", "id": None, "name": None, "additional_kwargs": {}}
    assert message.model_dump(exclude_none=True, exclude={"additional_kwargs"}) == {"type": "human", "content": "Hi"}
    assert message.model_dump_json(include={"content"}) == '{"content":"Hi"}'
    assert convert_to_messages([each.model_dump() for each in HISTORY]) == HISTORY


def test_an_artifact_with_no_json_form_is_refused_unless_excluded():
    result = ToolMessage("Paid.", tool_call_id="a", artifact=object())
    assert result.model_dump(mode="json", exclude={"artifact"})["content"] == "Paid."
    with pytest.raises(ValueError, match="unknown type"):
        result.model_dump_json()


def test_a_dumped_preview_is_still_a_preview():
    (message,) = MESSAGES.validate_json(MESSAGES.dump_json([sum(pieces('{"to": "AC'))]))
    assert message.tool_calls[0]["partial"]


def test_model_copy():
    changed = REPLY.model_copy(update={"content": ["Hi"], "tool_calls": [{"name": "now", "id": "c"}]})
    assert (changed.content, changed.finish_reason) == ("Hi", "length")
    assert changed.tool_calls == [{"name": "now", "args": {}, "id": "c", "type": "tool_call"}]
    REPLY.model_copy(deep=True).tool_calls[0]["args"].clear()
    assert REPLY.tool_calls[0]["args"] == {"cents": 5}
    with pytest.raises(ValueError, match="no field 'text'"):
        REPLY.model_copy(update={"text": "Hi"})
    assert AIMessageChunk("Hi").model_copy(update={"id": "m1"}) + AIMessageChunk("!") == AIMessage("Hi!", id="m1")
    assert AIMessageChunk("Hi").model_copy(update={"content": "Bye"}) == AIMessage("Bye")


def test_content_blocks():
    assert HumanMessage("Hi").content_blocks == [{"type": "text", "text": "Hi"}]
    assert HumanMessage(content_blocks=[PNG]) == HumanMessage([PNG])
    assert REPLY.content_blocks == [MARK | CALL, {"type": "text", "text": "On it."}, *REPLY.invalid_tool_calls]
    assert AIMessage(content_blocks=REPLY.content_blocks).content_blocks == REPLY.content_blocks
    assert AIMessage(content_blocks=["Hi", CALL]) == AIMessage("Hi", tool_calls=[CALL])
    chunk = AIMessageChunk("Hi", reasoning="Hm.") + pieces()[0]
    assert [block["type"] for block in chunk.content_blocks] == ["reasoning", "text", "tool_call_chunk"]
