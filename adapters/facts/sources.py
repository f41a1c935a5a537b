"""The sources that several vendors' facts share. None of the facts has been tried live by this project."""

PYDANTIC_AI = "the live probes noted in pydantic-ai's model profiles and providers, December 2026"
CONTEXT_SIZES = "the context sizes in genai-prices, December 2026"
PROBES_AND_SIZES = f"{PYDANTIC_AI}; {CONTEXT_SIZES}"
REPORTS = "the provider's refusals, as users quote them"
