"""A graph's arrows as two columns of numbers.

A long list of edges is checked in this form, and rules read it as it is. It has no container for
each variable, and making those would take most of the time that loading does.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from itertools import chain, count, repeat
from operator import lt
from typing import NamedTuple

Edge = tuple[str, str]


class EdgeList(NamedTuple):
    """`numbers` counts the variables from 0, in order. An arrow may be listed twice."""

    numbers: dict[str, int]
    tails: Sequence[int]
    heads: Sequence[int]

    @classmethod
    def of(cls, children: Mapping[str, Set[str]]) -> "EdgeList":
        """Every child must be a key too."""
        numbers, sets = dict(zip(children, count())), children.values()
        tails = chain.from_iterable(map(repeat, count(), map(len, sets)))
        return cls(numbers, list(tails), list(map(numbers.__getitem__, chain.from_iterable(sets))))

    def extended(self, names: Iterable[str], edges: Collection[Edge]) -> "EdgeList":
        numbers = dict.fromkeys(chain(self.numbers, names), 0)
        numbers.update(zip(numbers, count()))
        ends = list(map(numbers.__getitem__, chain.from_iterable(edges)))
        return EdgeList(numbers, [*self.tails, *ends[::2]], [*self.heads, *ends[1::2]])

    def reversed(self) -> "EdgeList":
        return EdgeList(self.numbers, self.heads, self.tails)

    def children(self) -> dict[str, set[str]]:
        names = list(self.numbers)
        sets: list[set[str]] = [set() for _ in names]
        for tail, head in zip(self.tails, self.heads, strict=True):
            sets[tail].add(names[head])
        return dict(zip(names, sets, strict=True))

    def is_acyclic(self) -> bool:
        """Whether nothing is left when variables with no parent are taken off, again and again."""
        numbers, tails, heads = self
        if all(map(lt, tails, heads)):
            return True
        entries, last_out = [0] * len(numbers), [-1] * len(numbers)
        earlier = []  # for each arrow, the one before it that has the same tail
        for arrow, tail, head in zip(count(), tails, heads):
            entries[head] += 1
            earlier.append(last_out[tail])
            last_out[tail] = arrow
        free = [variable for variable, left in enumerate(entries) if not left]
        for variable in free:
            arrow = last_out[variable]
            while arrow >= 0:
                head, arrow = heads[arrow], earlier[arrow]
                entries[head] -= 1
                if not entries[head]:
                    free.append(head)
        return len(free) == len(numbers)
