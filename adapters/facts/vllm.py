"""vLLM, a compatible server that users run themselves, so it has no default URL."""

from .common import Facts
from .compatible import compatible_host

PROVIDER = compatible_host(
    "vllm",
    base_url=None,
    facts=Facts(structured_output_with_tools=False),
    models=[("gpt-oss", Facts(tool_choices=("none", "named")))],
    needs_key=False,
)
