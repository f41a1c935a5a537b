"""Checks a real model: TOOLCALL_LIVE_MODEL=anthropic:claude-sonnet-5-6 make test ARGS="-m live"."""

import os
import re

import pytest

from toolcall.agent.cli import main

MODEL, BASE_URL = os.environ.get("TOOLCALL_LIVE_MODEL"), os.environ.get("TOOLCALL_LIVE_BASE_URL")


@pytest.mark.live
@pytest.mark.skipif(not MODEL, reason="set TOOLCALL_LIVE_MODEL, and TOOLCALL_LIVE_BASE_URL for your own server")
def test_a_live_model_streams_calls_and_finishes_the_job(capsys):
    status = main(["demo", "--model", MODEL, *(["--base-url", BASE_URL] if BASE_URL else [])])
    printed, errors = capsys.readouterr()
    assert status == 0, printed + errors
    streamed, agent = printed.split("An agent finishes the job")
    assert re.search(r"(?m)^  call +(multiply|add)\(", streamed), printed
    assert re.search(r"(?m)^  result +multiply: 36$", agent), printed
    assert re.search(r"(?m)^  result +add: 60$", agent), printed
    answer = agent.rpartition("\n  assistant ")[2]
    assert "  result " not in answer and "36" in answer and "60" in answer, printed
