"""Ollama, a compatible server that usually runs on the user's machine."""

from toolcall.wire.families import Family
from toolcall.wire.profile import NOTHING

from .common import Facts
from .compatible import compatible_host
from .sources import PYDANTIC_AI

PROVIDER = compatible_host(
    "ollama",
    "http://localhost:11434/v1",
    facts=Facts(
        tool_choices=(),
        parallel_switch=False,
        strict=None,
        media_urls=NOTHING,
        structured_output_with_tools=False,
    ),
    models=[Family("cloud$", Facts(structured_output=False), PYDANTIC_AI)],
    needs_key=False,
)
