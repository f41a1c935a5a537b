from functools import partial

from . import toolcall

call = partial(toolcall.call, transport="http")
stream = partial(toolcall.stream, transport="http")
live = partial(toolcall.live, transport="http")
agent = partial(toolcall.agent, transport="http")
