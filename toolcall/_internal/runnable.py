"""The base class of everything that can be invoked: models, agents and executors."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from .concurrency import run_blocking
from .config import ConfigLike
from .json import JSON
from .mode import ASYNC, SYNC, Mode

Config = Mapping[str, Any] | None
DEFAULT_CONCURRENCY = 16


class Runnable:
    """Provides `invoke`, `batch` and their async twins. A subclass defines only `_invoke`."""

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        raise NotImplementedError

    def invoke(self, input: Any, config: ConfigLike = None, **options: Any) -> Any:
        """Run once."""
        return run_blocking(self._invoke(input, config, options, SYNC))

    async def ainvoke(self, input: Any, config: ConfigLike = None, **options: Any) -> Any:
        """The async twin of `invoke`."""
        return await self._invoke(input, config, options, ASYNC)

    def batch(
        self,
        inputs: Iterable[Any],
        config: ConfigLike | Sequence[ConfigLike] = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[Any]:
        """Run once for each input, `config["max_concurrency"]` (16) at a time, and return the results in order."""
        return run_blocking(self._batch(inputs, config, return_exceptions, options, SYNC))

    async def abatch(
        self,
        inputs: Iterable[Any],
        config: ConfigLike | Sequence[ConfigLike] = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[Any]:
        """The async twin of `batch`."""
        return await self._batch(inputs, config, return_exceptions, options, ASYNC)

    async def _batch(
        self,
        inputs: Iterable[Any],
        config: Config | Sequence[Config],
        return_exceptions: bool,
        options: JSON,
        mode: Mode,
    ) -> list[Any]:
        if isinstance(inputs, str | Mapping):
            raise TypeError(f"batch takes a list of inputs: [{inputs!r:.80}].")
        inputs = list(inputs)
        configs = _config_for_each(config, len(inputs))

        jobs = []
        for input, own_config in zip(inputs, configs, strict=True):
            jobs.append(partial(self._invoke, input, own_config, dict(options), mode))
        results = await mode.gather(jobs, _concurrency_limit(configs))

        if not return_exceptions:
            for result in results:
                if isinstance(result, Exception):
                    raise result
        return results


def _config_for_each(config: Config | Sequence[Config], count: int) -> list[Config]:
    if not isinstance(config, Sequence):
        return [config] * count
    if len(config) != count:
        raise ValueError(f"Pass one config, or one for each of the {count} inputs.")
    return list(config)


def _concurrency_limit(configs: list[Config]) -> int:
    """Return the limit of a batch, which its first config sets."""
    if not configs or not configs[0]:
        return DEFAULT_CONCURRENCY
    limit: int | None = configs[0].get("max_concurrency")
    if limit is None:
        return DEFAULT_CONCURRENCY
    return limit
