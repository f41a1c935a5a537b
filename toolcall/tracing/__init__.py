"""Spans for agent runs, model calls and tool calls, in the words of OpenTelemetry's GenAI conventions.

`TOOLCALL_TRACING` is `otlp`, `console` or `off`; an app's own tracer provider gets spans without it.
`TOOLCALL_TRACING_CONTENT=1` adds prompts, arguments, results and the text of errors.
"""

from .export import flush

__all__ = ["flush"]
