"""The random stream of each noise term: for one sample, or for many that are drawn together."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import permutations
from typing import Any

import numpy as np

_WARM_UP = 12  # draws that SFC64 throws away after seeding


def stream(key: object) -> np.random.Generator:
    """What it draws depends only on how the key is written."""
    return np.random.Generator(np.random.SFC64(int.from_bytes(_digest(key))))


class Streams:
    """Passes for a `Generator`. A call draws an equal share from the `stream` of each key, and
    joins the shares end to end."""

    def __init__(self, keys: Sequence[object]) -> None:
        self._keys = keys

    def __getattr__(self, method: str) -> Callable[..., np.ndarray]:
        draw, count = getattr(np.random.Generator, method), len(self._keys)

        def from_each(*args: Any) -> np.ndarray:
            *parameters, total = args
            own = [p.reshape(count, -1) if np.ndim(p) else [p] * count for p in parameters]
            return np.concatenate(list(map(draw, self._in_turn(), *own, [total // count] * count)))

        return from_each

    def _in_turn(self) -> Iterator[np.random.Generator]:
        """One generator, set to each stream: a new one costs more than a sample's draws."""
        words = np.frombuffer(b"".join(map(_digest, self._keys)), ">u4").reshape(-1, 4)
        bits = np.random.SFC64(0)
        generator, state = np.random.Generator(bits), bits.state
        for own in _seeded(list(words.T[::-1].astype(np.uint32))):
            state["state"]["state"] = own
            bits.state = state
            yield generator


def _digest(key: object) -> bytes:
    return blake2b(repr(key).encode(), digest_size=16).digest()


def _seeded(words: list[np.ndarray]) -> np.ndarray:
    """SFC64's first state for each of many 128-bit seeds, whose low word comes first.

    numpy's `SeedSequence` takes one at a time. It promises not to change, and a test compares.
    """
    stir, spread = _hasher(0x43B0D7E5, 0x931E8875), _hasher(0x8B51F9DD, 0x58F38DED)
    pool = list(map(stir, words))
    for source, target in permutations(range(4), 2):
        mixed = pool[target] * 0xCA01F9DD - stir(pool[source]) * 0x4973F715
        pool[target] = mixed ^ (mixed >> 16)
    halves = np.array([spread(pool[place % 4]) for place in range(6)], np.uint64)
    a, b, c = halves[::2] | halves[1::2] << 32
    for count in range(1, _WARM_UP + 1):
        a, b, c = b ^ (b >> 11), c + (c << 3), (c << 24 | c >> 40) + a + b + count
    return np.column_stack([a, b, c, np.full_like(a, _WARM_UP + 1)])


def _hasher(constant: int, factor: int) -> Callable[[np.ndarray], np.ndarray]:
    def hashed(word: np.ndarray) -> np.ndarray:
        nonlocal constant
        word = (word ^ constant) * (constant := constant * factor % 2**32)
        return word ^ (word >> 16)

    return hashed
