"""The names of steps, which logs, streams and `interrupt_before` use."""

import pytest

from toolcall.agent.threads.steps import INPUT, MODEL, TOOLS, Phase, Step

each_name = pytest.mark.parametrize(
    ("step", "name"),
    [
        (INPUT, "input"),
        (MODEL, "model"),
        (TOOLS, "tools"),
        (Step(Phase.BEFORE_AGENT, "audit"), "audit.before_agent"),
        (Step(Phase.BEFORE_MODEL, "model"), "model.before_model"),
        (Step(Phase.AFTER_MODEL, "acme.audit.v2"), "acme.audit.v2.after_model"),
        (Step(Phase.AFTER_AGENT, ""), ".after_agent"),
    ],
)


@each_name
def test_a_step_is_written_as_its_name(step, name):
    assert str(step) == name


@each_name
def test_a_name_is_read_as_its_step(step, name):
    assert Step.parse(name) == step


@pytest.mark.parametrize("name", ["", "audit", "audit.sometime"])
def test_a_name_with_no_phase_is_refused(name):
    with pytest.raises(ValueError, match="not a valid Phase"):
        Step.parse(name)
