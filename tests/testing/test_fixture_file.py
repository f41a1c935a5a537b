"""A fixture file is written whole or not at all, survives an editor, and says how it is damaged."""

import json

import pytest

from toolcall import AIMessage, HumanMessage, ToolMessage
from toolcall.testing import FakeProvider, FixtureError, recording

pytestmark = pytest.mark.filterwarnings("error::toolcall.testing.UnusedExchangeWarning")


def test_a_failed_recording_leaves_the_old_file(path, recorded_model):
    before = path.read_bytes()
    with FakeProvider(["New."]) as fake:
        with pytest.raises(KeyError), recording(path, "record"):
            raise KeyError(fake.model().invoke("Hi").text)
        with pytest.raises(FixtureError, match="not written.*No API key"), recording(path, "record"):
            fake.model(api_key=None).batch(["Hi"], return_exceptions=True)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_file_that_cannot_be_written_is_named_and_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(FixtureError, match="folder cannot be written"), recording(tmp_path / "folder", "record"):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["folder"]


RESAVED = {
    "crlf and bom": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "sorted keys": lambda text: json.dumps(json.loads(text), sort_keys=True, indent="\t").encode(),
    "whole floats": lambda text: text.replace('"temperature": 1.0', '"temperature": 1').encode(),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_fixture_replays_the_same(path, resave):
    args = {"z": "é", "a": [{"y": 1, "b": 2}, {"b": 3, "y": 4}]}

    def run():
        reply = fake.model("anthropic").invoke("Hi")
        (call,) = reply.tool_calls
        history = [HumanMessage("Hi"), reply, ToolMessage(str(call["args"]), tool_call_id=call["id"])]
        answer = fake.model("openai-chat", temperature=1.0).invoke(history)
        return call, answer

    with FakeProvider([AIMessage(tool_calls=[{"name": "f", "args": args}]), "Done."]) as fake:
        with recording(path, "record"):
            run()
        path.write_bytes(resave(path.read_text("utf-8")))
        with recording(path):
            call, answer = run()
    assert str(call["args"]) == str(args)  # As text, so that the order counts.
    assert answer.text == "Done."


DAMAGED = {
    "is not valid JSON": lambda text: text[:100],
    "merge conflict markers": lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> other\n",
    "version 2.*Upgrade toolcall": lambda text: text.replace('"version": 1', '"version": 2'),
    "not one of toolcall's": lambda text: "[]",
    "exchanges.0.status": lambda text: text.replace('"status": 200', '"status": "fine"'),
    "needs a status": lambda text: text.replace('"status": 200,', ""),
    'well-formed "exchanges"': lambda text: text.replace('"exchanges"', '"other"'),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_fixture_is_named_with_the_cause(path, recorded_model, cause):
    path.write_text(DAMAGED[cause](path.read_text("utf-8")), "utf-8")
    with pytest.raises(FixtureError, match=f"fixture.json .*{cause}"), recording(path, "once"):
        pass


def test_a_missing_fixture_is_an_error(path):
    with pytest.raises(FixtureError, match="fixture.json does not exist. Record it"), recording(path):
        pass


@pytest.mark.parametrize("reply", [{}, {"events": ['{"choices": []}']}, {"body": {}, "events": []}])
def test_a_reply_broken_by_an_edit_is_blamed_on_the_file(path, reply):
    exchange = {"provider": "openai", "wire": "openai-responses", "model": "m", "request": {}, "status": 200, **reply}
    path.parent.mkdir()
    path.write_text(json.dumps({"format": "toolcall-fixture", "version": 1, "exchanges": [exchange]}))
    with pytest.raises(FixtureError, match=r"fixture\.json is damaged at exchanges\.0"), recording(path):
        pass
