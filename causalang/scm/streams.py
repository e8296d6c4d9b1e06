"""The random stream of each noise term: for one sample, or for many that are drawn together."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np


def stream(key: object) -> np.random.Generator:
    """What it draws depends only on how the key is written."""
    digest = blake2b(repr(key).encode(), digest_size=16).digest()
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest)))


class Streams:
    """Stands for a generator of samples that lie end to end, each drawn from its own stream."""

    def __init__(self, keys: Sequence[object]) -> None:
        self._keys = keys

    def __getattr__(self, method: str) -> Callable[..., np.ndarray]:
        draw, count = getattr(np.random.Generator, method), len(self._keys)

        def from_each(*args: Any) -> np.ndarray:
            *parameters, total = args
            own = [p.reshape(count, -1) if np.ndim(p) else [p] * count for p in parameters]
            calls = zip(map(stream, self._keys), *own, [total // count] * count, strict=True)
            return np.concatenate([draw(*call) for call in calls])

        return from_each
