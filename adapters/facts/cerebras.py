"""Cerebras, a compatible host."""

from toolcall.wire import StrictRules
from toolcall.wire.families import Family

from .common import Facts, sized
from .compatible import compatible_host
from .openai import GPT_OSS_LEVELS
from .sources import PYDANTIC_AI

PROVIDER = compatible_host(
    "cerebras",
    "https://api.cerebras.ai/v1",
    sdk_path="/v1",
    facts=Facts(
        structured_output_with_tools=False,
        strict=StrictRules(all_required=True),
        reasoning_levels=("none", "low", "medium", "high", "max"),  # As its SDK lists them.
    ),
    models=[
        GPT_OSS_LEVELS,
        Family(r"^(kimi-k[3-9]|zai-glm-5\.[3-9])", Facts(reasoning_levels=("low", "high", "max")), PYDANTIC_AI),
        sized(r"^(gemma-4|zai-glm-4\.7)", 131_072),
        sized(r"^qwen-3\.8", 65_536),
    ],
)
