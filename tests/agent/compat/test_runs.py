"""Configs, jumps and errors, where code that was written for LangChain could go wrong without a word."""

import warnings

import pytest
from pydantic import BaseModel

from toolcall import AIMessage, HumanMessage
from toolcall.agent import ToolStrategy, create_agent
from toolcall.agent.middleware import TodoListMiddleware, after_agent, after_model, before_agent, before_model
from toolcall.testing import ScriptedModel

HI = {"messages": "Hi"}


def calls(name, *arguments):
    return AIMessage(tool_calls=[{"name": name, "args": args} for args in arguments])


@pytest.mark.parametrize("hook", [before_agent, before_model, after_model, after_agent])
def test_a_jump_to_the_tools_with_no_call_does_not_loop(hook):
    jump = hook(can_jump_to=["tools"])(lambda state, runtime: {"jump_to": "tools"})
    state = create_agent(ScriptedModel(["Done"]), middleware=[jump]).invoke(HI)
    assert [message.text for message in state["messages"]] == ["Hi", "Done"]


def test_the_model_still_reads_a_message_that_came_with_such_a_jump():
    @after_model(can_jump_to=["tools"])
    def again(state, runtime):
        if len(state["messages"]) == 2:
            return {"messages": [HumanMessage("Again")], "jump_to": "tools"}
        return None

    assert create_agent(ScriptedModel(["A", "B"]), middleware=[again]).invoke(HI)["messages"][-1].text == "B"


@pytest.mark.parametrize("key", ["callbacks", "recursion_limt", "thread_id"])
def test_an_unknown_config_key_warns(key):
    with pytest.warns(UserWarning, match=key):
        list(create_agent(ScriptedModel(["OK"])).stream(HI, {key: [1]}))


def test_known_keys_are_quiet_and_reach_the_stream():
    config = {"tags": ["t"], "metadata": {"user": 1}, "run_name": "r", "callbacks": [], "run_id": None}
    with warnings.catch_warnings(action="error"):
        items = list(create_agent(ScriptedModel(["OK"]), name="clerk").stream(HI, config, stream_mode="messages"))
    assert items[0][1].items() >= {"lc_agent_name": "clerk", "langgraph_step": 1, "tags": ["t"], "user": 1}.items()


def test_the_errors_of_a_structured_answer_have_langchains_attributes():
    class Answer(BaseModel):
        n: int

    errors = []
    strategy = ToolStrategy(Answer, handle_errors=lambda error: errors.append(error) or "Again")
    model = ScriptedModel([calls("Answer", {"n": "x"}), calls("Answer", {"n": 1}, {"n": 2}), calls("Answer", {"n": 1})])
    create_agent(model, response_format=strategy).invoke(HI)
    assert errors[0].tool_name == "Answer"
    assert isinstance(errors[0].source, ValueError)
    assert errors[1].tool_names == ["Answer", "Answer"]


def test_two_writes_of_the_todo_list_in_one_reply_are_both_refused():
    model = ScriptedModel([calls("write_todos", {"todos": []}, {"todos": []}), "Done"])
    planner = TodoListMiddleware(system_prompt="Plan.")
    state = create_agent(model, system_prompt="Help.", middleware=[planner]).invoke(HI)
    assert [message.status for message in state["messages"][2:4]] == ["error", "error"]
    assert "todos" not in state
    assert model.requests[0].messages[0].text == "Help.\n\nPlan."
