"""Estimates how much of a model's context a text takes, without a tokenizer.

The unit is one character of English. A character of a script that tokenizers cut finer counts as several.
"""

import re
from collections.abc import Iterator

SIZE_OF_TOKEN = 4

# Rounded from the counts that Mistral's Tekken tokenizer gives for translated software messages.
# Latin letters, with or without accents, and punctuation have the size 1.
_SIZES = (
    # Greek, Cyrillic, Armenian, Hebrew and Arabic.
    (re.compile("[\u0370-\u08ff]+"), 2),
    # Most scripts of India, and Thai, Burmese and Georgian.
    (re.compile("[\u0900-\u0aff\u0b80-\u0d7f\u0e00-\u0e7f\u1000-\u11ff]+"), 3),
    # Chinese, Japanese and Korean, with their punctuation, and pictographs.
    (re.compile("[\u2600-\u27bf\u2e80-\ud7ff\uf900-\uffef]+"), 4),
    # What may take a token for each byte: Odia, Sinhala, Lao, Tibetan, Ethiopic, Khmer, rarer scripts and emoji.
    (re.compile("[\u0b00-\u0b7f\u0d80-\u0dff\u0e80-\u0fff\u1200-\u1cff\U00010000-\U0010ffff]+"), 12),
)


def text_size(text: str) -> int:
    """Return the size of `text`, of which `SIZE_OF_TOKEN` make about one token."""
    size = len(text)
    if text.isascii():
        return size
    for script, character_size in _SIZES:
        character_count = sum(map(len, script.findall(text)))
        size += character_count * (character_size - 1)
    return size


def split_text(text: str, max_size: int) -> Iterator[str]:
    """Yield `text` in parts of at most `max_size`. A part has at least one character."""
    start = 0
    while start < len(text):
        part = text[start : start + max_size]
        while len(part) > 1 and (size := text_size(part)) > max_size:
            fitting_length = len(part) * max_size // size
            part = part[: max(fitting_length, 1)]
        yield part
        start += len(part)
