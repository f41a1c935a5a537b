"""How a log names a request. These digests are part of the stored format, and hold in a fork of the thread too."""

import hashlib

from .state import ThreadState

# In a fork, stands for the input of a request whose run was not copied whole.
LEFT_BEHIND = ""


def request_digest(request_id: str, *parts: str) -> str:
    """Return the key of a request or, with the text of its input, what stands for that input."""
    seed = ascii((request_id, *parts))
    return hashlib.sha256(seed.encode()).hexdigest()[:32]


def has_taken(state: ThreadState, request_id: str | None) -> bool:
    """Return whether a thread has taken an input under this id."""
    return request_id is not None and request_digest(request_id) in state.requests


def turn_of_request(state: ThreadState, request_id: str | None) -> int | None:
    """Return the number of the turn in which a thread took an input under this id, if it has."""
    if request_id is None or not has_taken(state, request_id):
        return None
    _, turn = state.requests[request_digest(request_id)]
    return int(turn)


def has_taken_input(state: ThreadState, request_id: str, input_digest: str) -> bool:
    """Return whether what a thread has taken under this id is the input with this digest."""
    return has_taken(state, request_id) and state.requests[request_digest(request_id)][0] == input_digest
