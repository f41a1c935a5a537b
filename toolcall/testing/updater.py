"""Replays what a fixture has, and records what it lacks."""

from collections.abc import Callable

from .._internal.mode import Mode
from ..errors import ProviderError
from ..wire import Exchange as LiveExchange
from ..wire import Request, Transport
from ..wire.transport import Recording
from .matching import Matcher
from .player import Player
from .recorder import Recorder


class Updater(Recording):
    """Behaves as `player` does until a request is missing. The file is written only if it no longer fits."""

    def __init__(self, player: Player, recorder: Recorder, matcher: Matcher) -> None:
        self._player = player
        self._recorder = recorder
        self._matcher = matcher
        self._has_gone_live = False

    def exchange(
        self, request: Request, live: Callable[[], LiveExchange], transport: Transport, mode: Mode
    ) -> LiveExchange:
        """Answer from the fixture if it has this request, and otherwise from the provider."""
        asked = self._player.start(request, transport)
        recorded = self._matcher.find(asked)
        if recorded is not None:
            self._recorder.keep(recorded.model_copy(deep=True))  # A decoder may change what it is given.
            return self._player.play(recorded, mode)
        self._has_gone_live = True
        return self._recorder.record(request, asked.retry, live)

    async def pause(self, seconds: float, mode: Mode) -> None:
        """Wait before a retry, if the provider may be real."""
        current = self._recorder if self._has_gone_live else self._player
        await current.pause(seconds, mode)

    def can_answer(self, request: Request, transport: Transport) -> bool:
        """Return what a replay would while the fixture fits, so that a test which replays calls no provider."""
        return self._has_gone_live or self._player.can_answer(request, transport)

    def refusals(self, provider: str, model: str) -> list[ProviderError]:
        """Return the fixture's refusals by this model that can be learned from."""
        return self._player.refusals(provider, model)

    def finish(self) -> None:
        """Write the exchanges that were used, unless they are just those in the file."""
        if not self._has_gone_live and not self._matcher.left_over():
            return
        # A request that was replayed may rest on what one of these taught.
        for refusal in self._matcher.unrepeated_refusals(self._recorder.exchanges):
            self._recorder.keep(refusal)
        self._recorder.finish()
