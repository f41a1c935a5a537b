"""A body is measured, then authorized, then validated as far as its first fault."""

import json

import pytest
from ag_ui import core
from pydantic import ValidationError

from toolcall.agent.ag_ui import body as reading

from .support import body, events, payer, user
from .test_app import JSON, connect

FIELDS = ["messages", "tools", "context", "resume", "state", "forwardedProps", "other"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("value", "count"),
    [([[], {}, [""]], 5), ({"a,[": 'b",{', "c\\": ["\\", ",,,"]}, 5), ({"a": {"b": [1, None]}}, 5), (["[" * 50], 2)],
)
def test_values_are_counted_exactly(value, count, indent):
    text = json.dumps(value, indent=indent).encode()
    assert reading.has_more_values(text, count - 1)
    assert not reading.has_more_values(text, count)


@pytest.mark.parametrize("field", FIELDS)
async def test_every_field_counts(field):
    response = await connect(payer([])[0], max_body_values=100).post("", json=body() | {field: [{}] * 100})
    assert response.status_code == 413
    assert "100 JSON values" in response.text


@pytest.mark.parametrize("field", FIELDS)
async def test_a_stranger_is_refused_before_validation(field):
    response = await connect(payer([])[0], lambda *_: False).post("", json=body() | {field: [{}]})
    assert response.status_code == 403


@pytest.mark.parametrize("field", ["messages", "tools", "context", "resume"])
def test_validation_stops_at_the_first_faulty_item(field):
    with pytest.raises(ValidationError) as caught:
        reading._validator(core.RunAgentInput).validate_python(body() | {field: [{}] * 100})
    assert {detail["loc"][1] for detail in caught.value.errors()} == {0}


@pytest.mark.parametrize("ids", ['"thread_id":"t"', '"threadId":"x","threadId":"t"', '"threadId":"t","thread_id":"x"'])
async def test_the_thread_that_runs_is_the_one_that_was_authorized(ids):
    asked = []
    agent, _ = payer(["Hello."])
    http = connect(agent, lambda request, thread_id: asked.append(thread_id) is None)
    content = f'{{{ids},"runId":"r","messages":[{json.dumps(user())}]}}'
    started = events(await http.post("", content=content, headers=JSON))[0]
    assert asked == [started["threadId"]] == ["t"]


async def test_new_messages_and_their_parts_count_together():
    agent, _ = payer(["Hello."])
    http = connect(agent, max_new_parts=2)
    two_parts = user([{"type": "text", "text": "Hi"}] * 2)
    assert (await http.post("", json=body(two_parts, user(id="u2")))).status_code == 413
    assert agent.checkpointer.list_threads() == []
    events(await http.post("", json=body(two_parts)))
