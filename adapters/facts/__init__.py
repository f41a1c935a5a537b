"""What is known of the built-in providers and their models, in a file for each vendor.

A model's `Profile` starts from its wire's. The provider's `facts` change it, and then each entry of its `models`, in
order. An entry is a `Family`, or a vendor's `Lineage` of them, in which an unknown newer model inherits from the
newest. Lists of models age, so a user's `profile=` overrides any of it.
"""

from . import (
    amazon,
    anthropic,
    azure,
    cerebras,
    cohere,
    deepseek,
    fireworks,
    google,
    groq,
    llamacpp,
    mistral,
    moonshot,
    ollama,
    openai,
    openrouter,
    together,
    vllm,
    xai,
    zai,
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
    azure.PROVIDER,
    azure.CHAT_PROVIDER,
    azure.RESPONSES_PROVIDER,
    groq.PROVIDER,
    fireworks.PROVIDER,
    together.PROVIDER,
    deepseek.PROVIDER,
    xai.PROVIDER,
    moonshot.PROVIDER,
    zai.PROVIDER,
    openrouter.PROVIDER,
    cerebras.PROVIDER,
    ollama.PROVIDER,
    vllm.PROVIDER,
    llamacpp.PROVIDER,
)
