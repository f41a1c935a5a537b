"""The drawing of an agent's steps."""

from toolcall import tool
from toolcall.agent import (
    create_agent,
)
from toolcall.agent.middleware import before_model, dynamic_prompt
from toolcall.testing import ScriptedModel

from ..driving import add


def test_the_graph_has_only_edges_that_can_be_taken():
    def edges(*tools, **settings):
        drawn = create_agent(ScriptedModel(), tools, **settings).get_graph().draw_mermaid()
        lines = drawn.replace("__", "").splitlines()
        arrows = [line.split() for line in lines if "->" in line]
        return {f"{words[0]}>{words[2]}" for words in arrows}

    loop = {"start>model", "model>tools", "model>end", "tools>model"}
    assert edges() == edges(middleware=[dynamic_prompt(lambda _: "")]) == {"start>model", "model>end"}
    assert edges(add) == loop
    assert edges(tool("direct", description="End.", return_direct=True)(lambda: 1)) == loop | {"tools>end"}
    guard = before_model(name="g", can_jump_to=["end"])(print)
    assert edges(middleware=[guard]) == {
        "start>g_before_model",
        "g_before_model>model",
        "g_before_model>end",
        "model>end",
    }
