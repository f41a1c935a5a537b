"""Together, a compatible host."""

from .common import NEVER_FORCED, Facts
from .compatible import compatible_host

PROVIDER = compatible_host(
    "together",
    "https://api.together.xyz/v1",
    facts=Facts(structured_output_with_tools=False),
    models=[("deepseek-v4", NEVER_FORCED)],
)
