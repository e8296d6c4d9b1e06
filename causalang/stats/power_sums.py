"""Sums of powers in each of some groups, from which follow their means, spreads and skews."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causalang.expr.batched import as_array, sqrt
from causalang.stats.codes import Runs

_HIGHEST = 4


class Moments(NamedTuple):
    """Of the values of some units. The sums are about their mean."""

    units: float
    mean: float
    squares: float
    cubes: float
    fourths: float

    @property
    def skewness(self) -> float:
        return self.cubes / self.squares * sqrt(self.units / self.squares) if self.squares else 0.0

    @property
    def carriers(self) -> float:
        """How many units carry the variance."""
        return self.squares / self.fourths * self.squares if self.fourths > 0 else 0.0


@dataclass(frozen=True)
class PowerSums:
    """Those of blocks add up. `sums` has a row for each power from 0, and a column for each group.

    The powers are of the distance from one of the group's own values, its `origin`, so that a large
    mean costs no digits and equal values have no spread at all.
    """

    origins: np.ndarray
    sums: np.ndarray

    @staticmethod
    def of_members(
        values: np.ndarray, weights: np.ndarray | None, members: Sequence[np.ndarray]
    ) -> "PowerSums":
        """For a few groups, each with 1 in its own rows and 0 elsewhere."""
        origins, sums = as_array([values[member.argmax()] for member in members]), []
        with np.errstate(over="ignore", invalid="ignore"):
            for origin, member in zip(origins, members, strict=True):
                inside, gaps = member if weights is None else weights * member, values - origin
                gaps *= member
                squares = gaps * gaps
                heavy = squares if weights is None else squares * weights
                sums.append(
                    [
                        inside @ member,
                        inside @ gaps,
                        inside @ squares,
                        heavy @ gaps,
                        heavy @ squares,
                    ]
                )
        return PowerSums(origins, as_array(sums).T)

    @staticmethod
    def of_runs(
        values: np.ndarray, weights: np.ndarray | None, runs: Runs, origins: np.ndarray
    ) -> "PowerSums":
        """For many groups. The values and weights are in the order of the runs."""
        sums = np.empty((_HIGHEST + 1, len(origins)))
        sums[0] = runs.lengths if weights is None else runs.reduce(np.add, weights)
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = origins.repeat(runs.lengths)
            np.subtract(values, gaps, out=gaps)
            power = gaps if weights is None else gaps * weights
            for total in sums[1:-1]:
                total[:] = runs.reduce(np.add, power)
                power = power * gaps
            sums[-1] = runs.reduce(np.add, power)
        return PowerSums(origins, sums)

    def __add__(self, other: "PowerSums") -> "PowerSums":
        origins = np.where(self.sums[0], self.origins, other.origins)
        return PowerSums(origins, self.sums + other._moved_by(other.origins - origins))

    def shapes(self) -> list[Moments]:
        """A group with no units has zeros."""
        units, totals = self.sums[:2]
        divisor = np.where(units, units, 1)
        # In this order, the share of some events is the nearest float to their true share.
        means = np.where(totals, (self.origins * units + totals) / divisor, self.origins)
        _, _, squares, cubes, fourths = self._moved_by(-totals / divisor)
        columns = as_array([units, means, np.maximum(squares, 0), cubes, fourths])
        return list(map(Moments._make, columns.T.tolist()))

    def _moved_by(self, steps: np.ndarray) -> np.ndarray:
        """The sums, had each group's step been added to its values: the binomial theorem."""
        sums = self.sums.copy()
        with np.errstate(over="ignore", invalid="ignore"):
            for power in range(_HIGHEST):
                sums[power + 1 :] += steps * sums[power:-1]
        return sums
