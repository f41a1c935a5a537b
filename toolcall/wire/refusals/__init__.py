"""Learning from a refusal: what a provider's error says about the facts of a model.

`wordings` lists what providers say, `reading` matches that against the request that was refused, and the result is one
of the `lessons`, each a change to a `Profile`. `toolcall.chat_models.fitting` sends the request again.
"""

from .lessons import Lesson
from .reading import is_known_refusal, lessons_in

__all__ = ["Lesson", "is_known_refusal", "lessons_in"]
