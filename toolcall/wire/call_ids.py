"""Chooses the id under which each call of a history is sent."""

import re

from .adjustments import Adjustments
from .names import fresh_id, id_in_place_of
from .profile import Profile


class CallIds:
    """The ids of one request. A call keeps its own if the model accepts it and no earlier call has it."""

    def __init__(self, model: str, profile: Profile, notes: Adjustments) -> None:
        self._notes = notes
        self._used: set[str] = set()
        self._patterns = [re.compile(profile.call_id)]
        # Kimi stops calling tools if its ids come back changed. That is the model's need, whoever hosts it.
        if "kimi" in model.lower():
            self._patterns.append(re.compile(profile.kimi_call_id))

    def assign(self, given: str) -> str:
        """Return the id to send for the next call, whose own is `given`."""
        call_id = given
        if given in self._used or not self._fits(given):
            call_id = self._replacement(given)
            self._notes.note("call_id", f"The call id {given!r} is sent as {call_id!r}.")
        self._used.add(call_id)
        return call_id

    def _replacement(self, given: str) -> str:
        seed = f"{given}/{len(self._used)}"
        in_same_form = id_in_place_of(given, seed, self._used)
        if self._fits(in_same_form):
            return in_same_form
        return fresh_id(seed, self._used)

    def _fits(self, call_id: str) -> bool:
        for pattern in self._patterns:
            if pattern.fullmatch(call_id):
                return True
        return False
