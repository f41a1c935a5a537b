"""`filter_logged`, its context, and `filter_message` as its short form."""

import warnings

import pytest

from toolcall import HumanMessage, tool
from toolcall.agent import Command, ResumeError, create_agent, interrupt
from toolcall.agent.middleware import AgentMiddleware, PIIMiddleware, filter_logged, wrap_tool_call
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, GO, Bank, asked, build, call, decide, gate, results

EMAIL = "ada@example.com"


class Censor(AgentMiddleware):
    """Replaces the word "secret" in values of one kind, and keeps each such value with its context."""

    def __init__(self, kind):
        self.kind = kind
        self.seen = []

    def filter_logged(self, value, context):
        if context.kind != self.kind:
            return None
        self.seen.append((value, context))
        if isinstance(value, HumanMessage):
            return HumanMessage(hidden(value.text))
        if isinstance(value, dict):
            return value | {"memo": hidden(value["memo"])}
        if isinstance(value, str):
            return hidden(value)
        return None


def hidden(text):
    return text.replace("secret", "***")


def adding_memo(memo):
    @wrap_tool_call
    def add_memo(request, handler):
        args = request.tool_call["args"] | {"memo": memo}
        return handler(request.override(tool_call=request.tool_call | {"args": args}))

    return add_memo


def editing_memo(memo):
    return decide("edit", "a", edited_action={"name": "pay", "args": {"amount": 1, "memo": memo}})


@tool
def pay(amount: int, memo: str = "") -> str:
    """Pay."""
    return f"memo: {memo}"


@tool
def ask(amount: int) -> str:
    """Ask."""
    return repr(interrupt("What?"))


# Each kind


def test_a_message_is_replaced_and_keeps_its_id(invoke):
    agent = build([], middleware=[Censor("message")])
    state = invoke(agent, {"messages": [HumanMessage("a secret", id="m")]})
    assert state["messages"][0].text == "a ***"
    assert state["messages"][0].id == "m"


def test_inputs_replies_and_results_are_all_messages(invoke):
    censor = Censor("message")
    invoke(build([pay], [call("a")], middleware=[censor]), GO)
    assert {value.type for value, _ in censor.seen} == {"human", "ai", "tool"}


def test_a_message_comes_with_the_unfiltered_rest_of_its_input(invoke):
    censor = Censor("message")
    invoke(build([], middleware=[censor]), {"messages": ["a secret", "two"]})
    _, context = censor.seen[1]
    assert [message.text for message in context.arriving] == ["a secret", "two"]


def test_the_context_has_the_runtime():
    censor = Censor("message")
    build([], middleware=[censor]).invoke(GO, CONFIG, context="tenant")
    assert {context.runtime.context for _, context in censor.seen} == {"tenant"}


def test_a_wrappers_arguments_come_as_a_dict_with_the_tools_name(invoke):
    censor = Censor("arguments")
    invoke(build([pay], [call("a")], middleware=[censor, adding_memo("secret")]), GO)
    ((value, context),) = censor.seen
    assert value == {"amount": 1, "memo": "secret"}
    assert context.tool_name == "pay"


def test_a_wrappers_arguments_are_filtered_for_the_stream_and_not_for_the_tool():
    agent = build([pay], [call("a")], middleware=[Censor("arguments"), adding_memo("secret")])
    started, _ = agent.stream(GO, CONFIG, stream_mode="tools")
    assert started["input"] == {"amount": 1, "memo": "***"}
    assert results(agent.get_state(CONFIG).values) == ["memo: secret"]


def test_an_edit_comes_with_the_questions_that_the_reviewer_saw(invoke):
    censor = Censor("edit")
    agent = build([pay], [call("a")], middleware=[censor, gate()])
    question = asked(invoke(agent, GO))
    invoke(agent, editing_memo("secret"))
    ((value, context),) = censor.seen
    assert value == {"amount": 1, "memo": "secret"}
    assert context.tool_name == "pay"
    assert context.questions == [question.value]


def test_the_tool_gets_the_filtered_edit(invoke):
    agent = build([pay], [call("a")], middleware=[Censor("edit"), gate()])
    invoke(agent, GO)
    (text,) = results(invoke(agent, editing_memo("secret")))
    assert text.endswith("memo: ***")


def test_the_text_of_an_error_is_filtered_for_the_stream():
    bank = Bank(OSError("a secret"))
    agent = build(bank.tools, [call("a")], middleware=[Censor("error")])
    stream = agent.stream(GO, CONFIG, stream_mode="tools")
    next(stream)
    assert next(stream)["message"] == "OSError: a ***"
    with pytest.raises(OSError, match="a secret"):
        next(stream)


def test_an_answer_is_filtered_whole(invoke):
    censor = Censor("answer")
    agent = build([ask], [call("a", name="ask")], middleware=[censor])
    invoke(agent, GO)
    state = invoke(agent, Command(resume={"memo": "a secret", "count": 7}))
    assert [value for value, _ in censor.seen] == [{"memo": "a secret", "count": 7}]
    assert results(state) == [repr({"memo": "a ***", "count": 7})]


# Defining the hook


def test_filters_run_in_list_order(invoke):
    def appending(suffix):
        @filter_logged(name=suffix)
        async def append(value, context):
            if isinstance(value, HumanMessage):
                return HumanMessage(value.text + suffix)
            return None

        return append

    state = invoke(build([], middleware=[appending("1"), appending("2")]), GO)
    assert state["messages"][0].text == "Go12"


def test_a_result_of_another_type_is_refused(invoke):
    @filter_logged
    def flatten(value, context):
        return value.text

    with pytest.raises(TypeError, match="flatten.filter_logged must return None or a HumanMessage"):
        invoke(build([], middleware=[flatten]), GO)


@pytest.mark.parametrize(("method", "hook"), [("filter_loged", "filter_logged"), ("restore_tools", "restore_tool")])
def test_a_method_that_nearly_has_the_name_of_a_newer_hook_gets_a_warning(method, hook):
    misspelt = type("Misspelt", (AgentMiddleware,), {method: lambda self: None})
    with pytest.warns(UserWarning, match=f"Misspelt.{method} is not a hook.*Did you mean {hook}"):
        create_agent(ScriptedModel(), middleware=[misspelt()])


@pytest.mark.parametrize("method", ["filter_logged", "afilter_logged", "restore_tool", "_restore_tools", "restore"])
def test_a_hook_or_a_plain_helper_gets_no_warning(method):
    correct = type("Correct", (AgentMiddleware,), {method: lambda self: None})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        create_agent(ScriptedModel(), middleware=[correct()])
    assert caught == []


# A subclass that was written for `filter_message`


class Auditing(PIIMiddleware):
    def __init__(self, **settings):
        super().__init__("email", **settings)
        self.seen = []

    async def filter_message(self, message, runtime):
        self.seen.append(message.text)
        return await super().filter_message(message, runtime)


def test_a_subclass_sees_each_message_once_and_its_super_scrubs(invoke):
    auditing = Auditing()
    state = invoke(build([], middleware=[auditing]), {"messages": EMAIL})
    assert auditing.seen == [EMAIL, "Done"]
    assert state["messages"][0].text == "[REDACTED_EMAIL]"


def test_a_subclass_scrubs_an_answer(invoke):
    agent = build([ask], [call("a", name="ask")], middleware=[Auditing()])
    invoke(agent, GO)
    assert results(invoke(agent, Command(resume=EMAIL))) == ["'[REDACTED_EMAIL]'"]


def test_a_subclass_scrubs_a_wrappers_arguments_and_an_error():
    auditing = Auditing(apply_to_output=True, apply_to_tool_results=True)
    bank = Bank(OSError(EMAIL))
    agent = build(bank.tools, [call("a")], middleware=[auditing, adding_memo(EMAIL)])
    stream = agent.stream(GO, CONFIG, stream_mode="tools")
    assert next(stream)["input"]["memo"] == "[REDACTED_EMAIL]"
    assert next(stream)["message"] == "OSError: [REDACTED_EMAIL]"
    stream.close()


def test_a_subclass_refuses_an_edit_that_it_would_spoil(invoke):
    agent = build([pay], [call("a")], middleware=[Auditing(), gate()])
    invoke(agent, GO)
    with pytest.raises(ResumeError, match="adds a value of the type email"):
        invoke(agent, editing_memo(EMAIL))


def test_a_subclass_reserves_the_placeholders_that_arrive_later_in_an_input(invoke):
    agent = build([], middleware=[Auditing(strategy="tokenize")])
    state = invoke(agent, {"messages": [EMAIL, "<email_token:1>"]})
    assert state["messages"][0].text == "<email_token:2>"
