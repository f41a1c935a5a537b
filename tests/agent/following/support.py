"""Shorthands for following a thread."""

from copy import deepcopy

from toolcall.agent.agent import runner_of
from toolcall.agent.following.follower import Follower

from ..driving import PATIENCE
from ..kit import CONFIG

MODES = ["updates", "tools"]


def request(request_id):
    return {**CONFIG, "request_id": request_id}


def streamed(agent, input, config=CONFIG):
    # One call at a time, so that the stream and the log have one order.
    stream = agent.stream(input, {**config, "max_concurrency": 1}, stream_mode=MODES)
    return [deepcopy(item) for item in stream]  # A later hook may edit a message in place.


def followed(agent, config=CONFIG, after=None):
    return list(agent.follow(config, stream_mode=MODES, after=after, timeout=PATIENCE))


def follower_of(agent, config=CONFIG):
    return Follower(agent, runner_of(agent).threads, config, MODES)


def without_cursors(values):
    return [value[1:] for value in values]


def names(values):
    """Return the step or the event of each item."""
    return [item["event"] if mode == "tools" else next(iter(item)) for *_, mode, item in values]
