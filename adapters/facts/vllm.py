"""vLLM, a compatible server that users run themselves, so it has no default URL."""

from toolcall.wire.families import Family

from .common import TOP_K, Facts
from .compatible import compatible_host
from .openai import GPT_OSS_LEVELS
from .sources import PYDANTIC_AI

PROVIDER = compatible_host(
    "vllm",
    base_url=None,
    facts=TOP_K | Facts(structured_output_with_tools=False),
    models=[GPT_OSS_LEVELS, Family("gpt-oss", Facts(tool_choices=("none", "named")), PYDANTIC_AI)],
    needs_key=False,
)
