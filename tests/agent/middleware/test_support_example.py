import runpy
from pathlib import Path


def test_the_support_agent_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "support_agent.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "scripted" in printed
    assert "Yes, A1 has been refunded." in printed
    assert "amy@" not in printed
