import pytest

from toolcall import get_adapter
from toolcall.messages import dumps, loads

from .reading import ADAPTER, PAY, calls, kinds, read, streamed, whole
from .writers import MARKED, WRITERS

CALL = WRITERS["hermes"]([PAY])
DRAFT = WRITERS["hermes"]([("pay", {"to": "Ana", "cents": 1})])
OPENED = {"template_opens_reasoning": True}


def sent_back(message, adapter=ADAPTER):
    return adapter.build_request("m", ["Hi", loads(dumps(message)), "Go on"])["messages"][1]


@pytest.mark.parametrize("options", [{}, {"text_tool_calls": None}, {"text_tool_calls": None, "tools": []}])
@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>\nOne.\n\nTwo.\n</think>\n\nYes.", "One.\n\nTwo.", "Yes."),
        ("\n<think>\n\n</think>\n\nYes.", "", "Yes."),
        ("[THINK]Hm.[/THINK]Yes.", "Hm.", "Yes."),
        ("<think>Never finished ", "Never finished", ""),
        ("<think>Hm.</think>Say </think>\n", "Hm.", "Say </think>\n"),
        ("  <thin", "", "  <thin"),
    ],
)
def test_a_leading_block_is_reasoning_and_goes_back_as_it_came(text, reasoning, answer, options):
    message = read(text, **options)
    assert (message.reasoning, message.text) == (reasoning, answer)
    assert sent_back(message) == {"role": "assistant", "content": text}


def test_another_provider_gets_only_the_answer():
    message = whole("<think>Hm.</think>Yes.")
    assert sent_back(message, get_adapter("groq")) == {"role": "assistant", "content": "Yes."}


def test_off_leaves_the_block_alone():
    assert read("<think>Hm.</think>Yes.", text_tool_calls="off").content == "<think>Hm.</think>Yes."


@pytest.mark.parametrize("family", ["hermes", "pythonic", "llama-json"])
@pytest.mark.parametrize("start", ["<think>", ""])
def test_a_draft_in_the_reasoning_never_runs(start, family):
    text = f"{start}Perhaps {DRAFT} </think>\n{WRITERS[family]([PAY])}"
    for message in (whole(text), sum(streamed(text))):
        assert (message.reasoning, message.text) == (f"Perhaps {DRAFT}", "")
        assert (calls(message), kinds(message)) == ([PAY], [])
        assert sent_back(message)["content"] == f"{start}Perhaps {DRAFT} </think>\n"


@pytest.mark.parametrize("mode", ["run", "report"])
@pytest.mark.parametrize("text", ["Hm.\n</think>\n\nYes.", "Hm.</think>Yes.", "Hm.</think> Yes."])
def test_a_block_that_the_template_opened(text, mode):
    message = whole(text, text_tool_calls=mode)
    assert (message.reasoning, message.text) == ("Hm.", "Yes.")
    assert sent_back(message)["content"] == text
    assert sum(streamed(text, text_tool_calls=mode)) == message
    # Only when it is told can a stream show the reasoning as such.
    assert read(text, text_tool_calls=mode, profile=OPENED) == message


def test_reasoning_that_the_template_opened_and_the_limit_cut():
    message = read(f"Perhaps {DRAFT}", "length", profile=OPENED)
    assert (message.text, calls(message)) == ("", [])


@pytest.mark.parametrize("mode", ["run", "emulate"])
@pytest.mark.parametrize("family", MARKED)
@pytest.mark.parametrize("around", ["Perhaps {}", "Perhaps {} but first", "{}\nNo, wait"])
def test_a_call_that_may_be_a_draft_does_not_run_at_the_token_limit(around, family, mode):
    text = around.format(WRITERS[family]([PAY]))
    message = read(text, "length", text_tool_calls=mode)
    assert (calls(message), kinds(message)) == ([], ["cut_off"])
    assert calls(read(text, text_tool_calls=mode)) == [PAY]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"\n{CALL}\n", {}),
        (f"<think></think>Paying. {CALL} And", {}),
        (f"Hm.\n</think>\nPaying. {CALL} And", {}),
        (f"Paying. {CALL} And", {"reasoning_content": "Hm."}),
    ],
)
def test_a_whole_call_that_is_no_draft_runs_at_the_token_limit(text, fields):
    assert calls(whole(text, "length", fields)) == [PAY]


def test_a_server_that_takes_the_reasoning_out_has_closed_the_templates_block():
    chunks = streamed([{"reasoning_content": "Hm."}, "Yes."], profile=OPENED)
    assert "".join(chunk.text for chunk in chunks) == sum(chunks).text == "Yes."


@pytest.mark.parametrize("text", ["It ends at </think>, always.", "See `</think>`\n", '{"tag": "a</think>b"}'])
def test_an_end_tag_that_is_only_mentioned(text):
    assert read(text).content == text
