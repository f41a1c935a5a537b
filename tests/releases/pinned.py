"""Reads the files that the release wrote."""

import json
from pathlib import Path

RELEASE = Path(__file__).parents[2] / "fixtures/releases/baefd8d"


def read_json(path):
    return json.loads((RELEASE / path).read_bytes())


def objects_in(value):
    """Yield every JSON object in `value`, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
