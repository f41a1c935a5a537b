"""llama.cpp, a compatible server that usually runs on the user's machine."""

from .common import Facts
from .compatible import compatible_host

PROVIDER = compatible_host(
    "llamacpp",
    "http://localhost:8080/v1",
    facts=Facts(tool_choices=("any",), structured_output_with_tools=False),
    needs_key=False,
    aliases=("llama.cpp",),
)
