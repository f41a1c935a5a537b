"""A request as a fake provider sees it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from toolcall._internal.json import JSON


@dataclass(frozen=True, slots=True)
class Request:
    """A request body, and what its URL and headers say. `host` is "" for the wire's own vendor."""

    body: JSON
    model: str
    host: str
    headers: Mapping[str, str]

    @classmethod
    def of(cls, body: JSON, model: str, host: str, headers: Mapping[str, str] | None = None) -> Self:
        """Build a request, taking the model's name from the body if `model` is empty."""
        model = model or body.get("model") or body.get("modelId") or ""
        return cls(body, model, host, headers or {})

    def model_is(self, pattern: str) -> bool:
        """Return whether `pattern` occurs in the model's name."""
        return re.search(pattern, self.model) is not None
