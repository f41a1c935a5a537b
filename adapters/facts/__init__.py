"""What is known of the built-in providers and their models, in a file for each vendor.

A model's `Profile` starts from its wire's. The provider's `facts` change it, and then the facts of each family whose
pattern is found in the model's name, in order. Lists of models age, so a user's `profile=` overrides any of it.
"""

from . import (
    amazon,
    anthropic,
    cerebras,
    cohere,
    deepseek,
    fireworks,
    google,
    groq,
    llamacpp,
    mistral,
    ollama,
    openai,
    openrouter,
    together,
    vllm,
    xai,
)

# A model's name without a prefix goes to the first provider whose `bare_names` match it.
PROVIDERS = (
    openai.RESPONSES_PROVIDER,
    openai.CHAT_PROVIDER,
    anthropic.PROVIDER,
    mistral.PROVIDER,
    cohere.PROVIDER,
    google.GEMINI_PROVIDER,
    google.VERTEX_PROVIDER,
    amazon.PROVIDER,
    openai.AZURE_PROVIDER,
    groq.PROVIDER,
    fireworks.PROVIDER,
    together.PROVIDER,
    deepseek.PROVIDER,
    xai.PROVIDER,
    openrouter.PROVIDER,
    cerebras.PROVIDER,
    ollama.PROVIDER,
    vllm.PROVIDER,
    llamacpp.PROVIDER,
)
