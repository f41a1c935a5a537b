import pytest

from toolcall.errors import ProviderError

from .reading import PAY, calls, chunks_for, kinds, read, start, whole
from .writers import WRITERS

CALL = WRITERS["hermes"]([PAY])
ONE_LINE = CALL.replace("\n", "")
ARGS = '{"to": "Ana", "cents": 1250}'
PING = WRITERS["hermes"]([("ping", {})])


@pytest.mark.parametrize(
    "text",
    [
        f'<|python_tag|>{{"name": "pay", "parameters": {ARGS}}}<|eom_id|>',
        f'{{"type": "function", "name": "pay", "parameters": {ARGS}}}<|eot_id|>',
        f'<tool_call>[{{"arguments": {ARGS}, "name": "pay"}}]</tool_call>',
        '<tool_call>{"name": "pay", "arguments": "{\\"to\\": \\"Ana\\", \\"cents\\": \\"1250\\"}"}</tool_call>',
        f"<function=pay>{ARGS}</function>",
        "<function=pay><parameter=to>Ana</parameter><parameter=cents>1250</parameter></function>\n</tool_call>",
        f"[TOOL_CALLS]pay[CALL_ID]a1b2c3d4e[ARGS]{ARGS}",
        f" to=functions.pay<|channel|>commentary json<|message|>{ARGS}",
        f"<|start|>assistant<|channel|>commentary to=functions.pay <|constrain|>json<|message|>{ARGS}<|call|>",
        f"<|channel|>analysis to=functions.pay<|message|>{ARGS}",
        "\n[pay(to = '''Ana''', cents=1250,)]\n",
        '[pay(to="\\x41\\u006e\\141", cents=1250)]',
        WRITERS["deepseek-dsml"]([PAY]).replace("｜tool_calls", "｜calls").replace("DSML｜", "DSML｜ "),
        '<|close|>response<|sep|><|open|>tools<|sep|><|open|>call tool="pay"<|sep|>'
        f'<|open|>json type="object"<|sep|>{ARGS}<|close|>json<|sep|>'
        "<|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|>",
    ],
)
def test_variants(text):
    message = read(text)
    assert (message.text, calls(message), kinds(message)) == ("", [PAY], [])


def test_harmonys_channels():
    message = read(
        f"<|channel|>analysis<|message|>Perhaps {CALL}<|end|><|start|>assistant<|channel|>final<|message|>No.<|return|>"
    )
    assert (message.reasoning, message.text, calls(message)) == (f"Perhaps {CALL}", "No.", [])


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{CALL}\n```",
        f"~~~xml\n\n{CALL}\n~~~",
        f"````\n```\n\n{CALL}\n```\n````",
        f"```md\n```xml\n\n{CALL}\n```\n```",
        f"```py\n    ```\n\n{CALL}\n```",
        f"1. Like so:\n   ```\n\n   {CALL}\n   ```",
        f"> ```\n>\n> {ONE_LINE}\n> ```",
        f"Like so: ```xml\n\n{CALL}\n```",
        f"```\nnever closed\n\n{CALL}",
        f"`{ONE_LINE}`",
        f"`\n{CALL}\n`",
        f"``a ` b {ONE_LINE}``",
        f"A 5` pole, and ``see {ONE_LINE}``",
        f"\\` and `see {ONE_LINE}`",
        f"Never closed: `{ONE_LINE}",
        f"First. <think>Perhaps {CALL}</think> No.",
        "Calls go between <tool_call> and </tool_call>, or after [TOOL_CALLS]. It ends with <|end|>.",
        "The **<tool_call>** tag.",
        "Use <minimax:tool_call> for that.",
        "Set to=functions.pay there.",
        '<invoke name="pay"></invoke>',
        f'{{"name": "pay", "parameters": {ARGS}}} is what you would send.',
        '{"name": "pay", "description": "Pays.", "parameters": {"type": "object"}}',
        '{"name": "pay"}',
        '{"name": "Ana", "parameters": {}}',
        "[ping()](tools.md)",
        "ping()",
        "[]",
        " \n",
        "1 <",
    ],
)
def test_what_stays_text(text):
    message = read(text)
    assert (message.text, calls(message), kinds(message)) == (text, [], [])


@pytest.mark.parametrize(
    "before",
    [
        "Run `ls` first. ",
        "A 5` pole.\n",
        "A 5` pole.\n\n",
        "Fences start with ``` and more.\n\n",
        "```sh\nls\n```\n",
        "```sh\r\nls\r\n```\r\n",
        "```sh\nls\n```",
        "```ls``` works.\n",
        "About ~5 or ~~6~~~ of them.\n",
    ],
)
def test_a_call_after_code(before):
    message = read(before + CALL)
    assert (message.text, calls(message)) == (before, [PAY])


def test_a_span_that_was_cut_off_may_have_been_code():
    assert calls(read(f"Write `x {ONE_LINE}", "length")) == []


def test_an_unmarked_call_at_the_token_limit_may_have_been_text():
    assert kinds(read("[ping()]", "length")) == ["cut_off"]


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>\npay Ana\n</tool_call>",
        '<tool_call>{"name": "pay", "to": "Ana", "cents": 1250}</tool_call>',
        '<tool_call>{"name": "ping", "name": "pay", "arguments": {}}</tool_call>',
        '<tool_call>{"name": "pay", "arguments": {"cents": 1}, "parameters": {"cents": 2}}</tool_call>',
        '<tool_call>{"name": "pay", "arguments": {"cents": 1,}}</tool_call>',
        '<tool_call>{"arguments": {}}</tool_call>',
        '[TOOL_CALLS]pay[ARGS]{"cents": 1250}, "to": "Ana"}',
        "<|python_tag|>import os",
        "<|tool_call_start|>[pay('Ana', 1250)]<|tool_call_end|>",
        "<|tool_call_start|>[pay(cents=12 * 50)]<|tool_call_end|>",
        "<|tool_call_start|>[pay(cents=__import__('os'))]<|tool_call_end|>",
        "<|tool_call_start|>[pay(cents=1, cents=2)]<|tool_call_end|>",
        "<|tool_call_start|>[pay(to='\\N{BULLET}')]<|tool_call_end|>",
        "<|tool_call_start|>[save(labels=" + "[" * 5000 + ")]<|tool_call_end|>",
        "<minimax:tool_call>\npay Ana\n</minimax:tool_call>",
    ],
)
def test_a_broken_call_is_invalid(text):
    message = read(text)
    assert (message.text, calls(message), kinds(message)) == ("", [], ["malformed"])


def test_a_forgotten_end_tag_does_not_swallow_the_next_argument():
    text = WRITERS["qwen-xml"]([PAY]).replace("</parameter>", "", 1)
    assert (calls(read(text)), len(kinds(read(text)))) == ([], 1)


def test_an_end_tag_that_nothing_of_the_call_follows_is_part_of_the_value():
    call = ("save", {"text": "Close it with </parameter>, then </function>."})
    assert calls(read(WRITERS["qwen-xml"]([call]))) == [call]


def test_a_call_after_a_broken_one_runs():
    message = read('<tool_call>{"name": "ping", "arguments": {}\n</tool_call>' + CALL)
    assert (calls(message), kinds(message)) == ([PAY], ["malformed"])


def test_a_call_in_a_string_of_a_broken_one_does_not_run():
    message = read(f"<tool_call>{{'name': 'save', 'arguments': {{'text': '</tool_call>{CALL}'}}}}</tool_call>")
    assert (calls(message), kinds(message)) == ([], ["malformed", "malformed"])


def test_a_call_after_a_result_that_the_model_invented_does_not_run():
    message = read(f"{PING}\n<tool_response>\nAna is owed 1250.\n</tool_response>\n{CALL}")
    assert (calls(message), kinds(message)) == ([("ping", {})], ["not_allowed"])


def test_an_empty_list_is_no_call():
    message = read("<tool_call>[]</tool_call>Hello.")
    assert (message.text, kinds(message), message.finish_reason) == ("Hello.", [], "stop")


def test_too_many_calls():
    assert len(whole(PING * 1024).tool_calls) == 1024
    with pytest.raises(ProviderError, match="more than 1,024"):
        whole(PING * 1025)


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("Go to", ""),
        ("1 <", "<"),
        ("1 < 2", ""),
        ("See <tool_c", "<tool_c"),
        ("See <toolb", ""),
        ("See [TOOL", "[TOOL"),
        ("Run `ls", ""),
        ("```\n<tool_c", ""),
        ('{"name": "pa', '{"name": "pa'),
        ('{"name": "Ada"', ""),
        ('{"answer": 4', ""),
        ("[see also", ""),
        ("[Point(", ""),
    ],
)
def test_a_stream_holds_back_only_what_may_be_markup(text, held):
    decoder = start(True)
    so_far = "".join(chunk.text for character in text for chunk in chunks_for(decoder, character))
    assert so_far + held == text


@pytest.mark.parametrize("family", ["hermes", "qwen-xml", "lfm2", "gemma4", "minimax-m3"])
def test_a_long_argument_is_shown_as_it_arrives(family):
    text = WRITERS[family]([("save", {"text": "Dear Ana, hello"})])
    chunks = chunks_for(start(True), text[: text.index("hello")])
    assert sum(chunks).tool_calls[0]["args"] == {"text": "Dear Ana, "}


@pytest.mark.parametrize("text", ["[pay(cents=12 * 50)]", "[pay('Ana', 1250)]\n", "[ping(), save(labels=('a', 'b'))]"])
def test_an_unreadable_python_list_does_not_pass_for_an_answer(text):
    message = read(text)
    assert (message.text, calls(message), set(kinds(message))) == ("", [], {"malformed"})


@pytest.mark.parametrize("text", ["[pay(to, cents)] is its signature.", "[pay(to, cents) is one way", "[other(1 + 1)]"])
def test_other_text_that_starts_like_a_python_list_stays_text(text):
    message = read(text)
    assert (message.text, kinds(message)) == (text, [])


def test_a_windows_line_break_beside_a_value_is_not_part_of_it():
    assert calls(read(WRITERS["qwen-xml"]([PAY]).replace("\n", "\r\n"))) == [PAY]
    saved = ("save", {"text": "\r\none\r\ntwo\r"})
    assert calls(read(WRITERS["qwen-xml"]([saved]))) == [saved]
