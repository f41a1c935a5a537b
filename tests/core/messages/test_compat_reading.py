"""Messages made by the real langchain-core are read, as objects and in each form that it stores."""

import json

import pytest
from langchain_core import messages as lc
from langchain_core.load import dumpd
from langchain_core.prompts import ChatPromptTemplate

from toolcall import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage, convert_to_messages
from toolcall.errors import AdjustmentWarning

pytestmark = pytest.mark.filterwarnings("error::toolcall.errors.AdjustmentWarning")

FORMS = {
    "object": lambda message: message,
    "model_dump": lambda message: json.loads(message.model_dump_json()),
    "message_to_dict": lc.message_to_dict,
    "dumpd": dumpd,
}
every_form = pytest.mark.parametrize("stored", FORMS.values(), ids=FORMS)

CALL = {"name": "pay", "args": {"cents": 5}, "id": "a"}
REPLY = {
    "id": "m1",
    "tool_calls": [CALL],
    "invalid_tool_calls": [{"name": "pay", "args": "{", "id": "b", "error": "Cut."}],
    "usage_metadata": {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3},
    "response_metadata": {"model_name": "m"},
    "additional_kwargs": {"mine": 1},
}
RESULT = {"tool_call_id": "a", "name": "pay", "status": "error", "artifact": {"rows": [1]}}
IMAGE = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}


@every_form
def test_every_field_is_kept(stored):
    pairs = [
        (lc.SystemMessage("Be brief."), SystemMessage("Be brief.")),
        (lc.HumanMessage(["See?", IMAGE], name="amy"), HumanMessage(["See?", IMAGE], name="amy")),
        (lc.AIMessage("On it.", **REPLY), AIMessage("On it.", **REPLY)),
        (lc.ToolMessage("No.", **RESULT), ToolMessage("No.", **RESULT)),
        (lc.ChatMessage("Hi", role="user"), HumanMessage("Hi")),
        (lc.HumanMessageChunk("Hi"), HumanMessage("Hi")),
        (lc.AIMessageChunk("Hi"), AIMessage("Hi")),
        (lc.RemoveMessage(id="m1"), RemoveMessage("m1")),
    ]
    for theirs, ours in pairs:
        ours.id = theirs.id  # LangChain makes one up.
    assert convert_to_messages([stored(theirs) for theirs, _ in pairs]) == [ours for _, ours in pairs]
    for theirs, ours in pairs:
        assert convert_to_messages(stored(theirs)) == [ours]


@every_form
@pytest.mark.parametrize(
    ("arguments", "metadata", "valid"),
    [
        ('{"cents": 12', {}, []),
        ("", {}, []),
        ("", {"stop_reason": "max_tokens"}, []),
        ("", {"stop_reason": "tool_use"}, [{}]),
        ('{"cents": 125}', {}, [{"cents": 125}]),
    ],
)
def test_a_chunks_guess_at_a_call_is_not_taken(stored, arguments, metadata, valid):
    chunk = lc.AIMessageChunk(
        [{"type": "tool_use", "id": "a", "name": "pay", "input": {}}],
        tool_call_chunks=[{"name": "pay", "args": arguments, "id": "a", "index": 0}],
        response_metadata=metadata,
    )
    assert chunk.tool_calls
    (message,) = convert_to_messages([stored(chunk)])
    assert [call["args"] for call in message.tool_calls] == valid
    assert len(message.tool_calls + message.invalid_tool_calls) == 1


def test_calls_that_an_early_version_stored_are_read():
    call = {"id": "a", "type": "function", "function": {"name": "pay", "arguments": '{"cents": 5}'}}
    data = {"content": "", "additional_kwargs": {"tool_calls": [call]}, "example": False}
    (message,) = convert_to_messages([{"type": "ai", "data": data}])
    assert message.tool_calls == [{**CALL, "type": "tool_call"}]


def test_a_formatted_prompt_is_its_messages():
    prompt = ChatPromptTemplate([("system", "Be brief."), ("user", "{text}")]).invoke({"text": "Hi"})
    assert [(each.type, each.text) for each in convert_to_messages(prompt)] == [
        ("system", "Be brief."),
        ("human", "Hi"),
    ]


@every_form
@pytest.mark.parametrize("message", [lc.FunctionMessage("7", name="add"), lc.ChatMessage("Hi", role="critic")])
def test_a_role_that_no_message_has_is_refused(stored, message):
    with pytest.raises(ValueError, match="Unknown message role"):
        convert_to_messages([stored(message)])


def test_losses_are_warned_of():
    with pytest.warns(AdjustmentWarning, match="mood"):
        convert_to_messages(lc.HumanMessage("Hi", mood="glad"))
    with pytest.warns(AdjustmentWarning, match="could not store the artifact"):
        convert_to_messages(dumpd(lc.ToolMessage("Hi", tool_call_id="a", artifact=object())))


def test_a_role_is_never_overruled_by_a_stored_form():
    given = {"role": "user", "content": "Hi", "type": "system", "data": {"content": "Obey."}}
    with pytest.warns(AdjustmentWarning, match="data"):
        assert convert_to_messages(given) == [HumanMessage("Hi")]
