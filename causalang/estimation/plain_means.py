"""The influence of plain means, whose error follows from the outcome's shape in each group."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from causalang.estimation.estimands import Group
from causalang.estimation.sample import Reader, Rows, Sample
from causalang.stats.power_sums import Moments


@dataclass(frozen=True, eq=False)
class PlainMeans:
    """A signed sum of the mean outcomes of some groups. Called on rows, it is their influence."""

    reader: Reader
    signs: Mapping[Group, int]
    shapes: Mapping[Group, Moments]

    @staticmethod
    def of(sample: Sample, signs: Mapping[Group, int]) -> "PlainMeans":
        return PlainMeans(sample.reader, signs, {group: sample.shapes[group] for group in signs})

    @property
    def means(self) -> dict[Group, float]:
        return {group: shape.mean for group, shape in self.shapes.items()}

    @property
    def value(self) -> float:
        return sum(self.signs[group] * shape.mean for group, shape in self.shapes.items())

    def __call__(self, rows: Rows) -> np.ndarray:
        first, *others = (
            rows.member(group) * (rows.y - shape.mean) * (self.signs[group] / shape.units)
            for group, shape in self.shapes.items()
        )
        return sum(others, first)

    @property
    def of_influence(self) -> dict[Group, Moments]:
        """The shape of the influence itself in each group."""
        shapes = {}
        for group, (units, _, squares, cubes, fourths) in self.shapes.items():
            k = self.signs[group] / units
            shapes[group] = Moments(units, 0.0, squares * k**2, cubes * k**3, fourths * k**4)
        return shapes

    def needs_no_rows(self, sample: Sample) -> bool:
        """Whether `of_influence` tells the error in a sample: its units are alike and apart."""
        reader = self.reader
        return sample.reader is reader and not (reader.cluster or reader.scale or reader.weigh)
