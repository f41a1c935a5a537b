"""Together, a compatible host."""

from toolcall.wire.families import Family

from .common import NEVER_FORCED, TOP_K, Facts
from .compatible import compatible_host
from .openai import GPT_OSS_LEVELS
from .sources import PYDANTIC_AI

PROVIDER = compatible_host(
    "together",
    "https://api.together.xyz/v1",
    sdk_path="/v1",
    facts=TOP_K | Facts(structured_output_with_tools=False),
    models=[GPT_OSS_LEVELS, Family("deepseek-v4", NEVER_FORCED, PYDANTIC_AI)],
)
