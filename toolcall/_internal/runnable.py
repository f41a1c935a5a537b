"""The base class of all that can be invoked: models, agents and executors."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from .concurrency import run_blocking
from .json import JSON
from .mode import ASYNC, SYNC, Mode

Config = Mapping[str, Any] | None
DEFAULT_CONCURRENCY = 16


class Runnable:
    """`invoke`, `batch` and their async twins, from one coroutine."""

    async def _invoke(self, input: Any, config: Config, options: JSON, mode: Mode) -> Any:
        raise NotImplementedError

    def invoke(self, input: Any, config: Config = None, **options: Any) -> Any:
        """Run once."""
        return run_blocking(self._invoke(input, config, options, SYNC))

    async def ainvoke(self, input: Any, config: Config = None, **options: Any) -> Any:
        """The async twin of `invoke`."""
        return await self._invoke(input, config, options, ASYNC)

    def batch(
        self,
        inputs: Iterable[Any],
        config: Config | Sequence[Config] = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[Any]:
        """Run once for each input, `config["max_concurrency"]` (16) at a time, and give the results in order."""
        return run_blocking(self._batch(inputs, config, return_exceptions, options, SYNC))

    async def abatch(
        self,
        inputs: Iterable[Any],
        config: Config | Sequence[Config] = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[Any]:
        """The async twin of `batch`."""
        return await self._batch(inputs, config, return_exceptions, options, ASYNC)

    async def _batch(
        self, inputs: Iterable[Any], config: Any, keep_errors: bool, options: JSON, mode: Mode
    ) -> list[Any]:
        if isinstance(inputs, str | Mapping):
            raise TypeError(f"batch takes a list of inputs: [{inputs!r:.80}].")
        inputs = list(inputs)
        configs = list(config) if isinstance(config, Sequence) else [config] * len(inputs)
        if len(configs) != len(inputs):
            raise ValueError(f"Pass one config, or one for each of the {len(inputs)} inputs.")
        jobs = [partial(self._invoke, *pair, dict(options), mode) for pair in zip(inputs, configs, strict=True)]
        limit = (configs[0] or {}).get("max_concurrency") if configs else None
        results = await mode.gather(jobs, DEFAULT_CONCURRENCY if limit is None else limit)
        for result in results:
            if isinstance(result, Exception) and not keep_errors:
                raise result
        return results
