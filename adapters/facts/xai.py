"""xAI, a compatible host."""

from .compatible import compatible_host

PROVIDER = compatible_host("xai", "https://api.x.ai/v1", bare_names="grok-")
