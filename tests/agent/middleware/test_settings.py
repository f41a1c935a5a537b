"""A bad setting fails when the middleware or the agent is built, and the error names it."""

import pytest

from toolcall.agent import create_agent
from toolcall.agent import middleware as m
from toolcall.testing import ScriptedModel

MODEL = ScriptedModel()


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: m.ModelCallLimitMiddleware(), "thread_limit"),
        (lambda: m.TokenLimitMiddleware(run_limit=-1), "run_limit"),
        (lambda: m.ModelCallLimitMiddleware(run_limit=1, exit_behavior="continue"), "exit_behavior"),
        (lambda: m.ToolCallLimitMiddleware(run_limit=1, tool_name="pya"), "tool_name"),
        (lambda: m.ModelRetryMiddleware(max_retries=1.5), "max_retries"),
        (lambda: m.ModelRetryMiddleware(initial_delay=float("nan")), "initial_delay"),
        (lambda: m.ModelRetryMiddleware(on_failure="ignore"), "on_failure"),
        (lambda: m.ModelRetryMiddleware(retry_on=("OSError",)), "retry_on"),
        (lambda: m.ModelFallbackMiddleware(MODEL, fallback_on=int), "fallback_on"),
        (lambda: m.ModelFallbackMiddleware([MODEL]), "model"),
        (lambda: m.ToolRetryMiddleware(tools=["pya"]), "tools names 'pya'"),
        (lambda: m.ToolRetryMiddleware(tools="pay"), "tools is a list"),
        (lambda: m.ToolErrorMiddleware(), "on_error"),
        (lambda: m.ToolErrorMiddleware("Sorry."), "on_error"),
        (lambda: m.ToolErrorMiddleware(print, tools=["pya"]), "tools names 'pya'"),
        (lambda: m.SummarizationMiddleware(MODEL, trigger=4000), "trigger"),
        (lambda: m.SummarizationMiddleware(MODEL, trigger={}), "trigger"),
        (lambda: m.SummarizationMiddleware(MODEL, trigger=("words", 4)), "trigger"),
        (lambda: m.SummarizationMiddleware(MODEL, keep=("fraction", 2)), "keep"),
        (lambda: m.SummarizationMiddleware(MODEL, trigger=("fraction", 0.5)), "max_input_tokens"),
        (lambda: m.SummarizationMiddleware(MODEL, trim_tokens_to_summarize=0), "trim_tokens_to_summarize"),
        (lambda: m.ContextEditingMiddleware(edits=m.ClearToolUsesEdit()), "edits"),
        (lambda: m.ContextEditingMiddleware(token_count_method="model"), "token_counter"),
        (lambda: m.ContextEditingMiddleware(edits=[m.ClearToolUsesEdit(exclude_tools=["pya"])]), "exclude_tools"),
        (lambda: m.ClearToolUsesEdit(keep=-1), "keep"),
        (lambda: m.PIIMiddleware("phone"), "pii_type"),
        (lambda: m.PIIMiddleware(["email", "ip"]), "pii_type"),
        (lambda: m.PIIMiddleware("key", detector="("), "detector"),
        (lambda: m.PIIMiddleware("key", detector=5), "detector"),
        (lambda: m.PIIMiddleware("email", strategy="hide"), "strategy"),
        (lambda: m.PIIMiddleware("email", max_length=9), "max_length"),
        (lambda: m.LLMToolSelectorMiddleware(max_tools=0), "max_tools"),
        (lambda: m.LLMToolSelectorMiddleware(always_include=["pya"]), "always_include"),
        (lambda: m.LLMToolSelectorMiddleware(on_parsing_failure="skip"), "on_parsing_failure"),
        (lambda: m.PromptCachingMiddleware("2h"), "ttl"),
    ],
)
def test_bad_setting(build, named):
    with pytest.raises((ValueError, TypeError), match=named):
        create_agent(MODEL, middleware=[build()])
