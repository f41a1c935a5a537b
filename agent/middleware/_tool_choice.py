"""Reads a request's `tool_choice`."""

from typing import Any


def chosen_name(choice: Any) -> Any:
    """Return the name inside a choice that is written as a dict. Any other choice is returned as it is."""
    if not isinstance(choice, dict):
        return choice
    function = choice.get("function", choice)
    return function.get("name")
