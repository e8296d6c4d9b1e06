"""`python -m benchmarks.bent_bias [DRAWS] [ROWS]`: the default's bias, in its standard errors.

Each estimate is compared with an oracle's from the same rows. Most of their error is shared, so a
few draws tell the bias at sizes where coverage would take hours to count.
"""

import sys

import numpy as np

from causalang import Interpreter
from tests.estimation.bent_worlds import WORLDS, program


def gap(frame):
    answer = Interpreter(data=frame).query(program(frame))
    return (answer.value - frame.attrs.get("oracle", frame.attrs["truth"])) / answer.se


def main(draws=3, rows=20_000):
    print("| World | Bias |\n|---|--:|")
    for number, (name, world) in enumerate(WORLDS.items()):
        rng = np.random.default_rng(number)
        gaps = [gap(world(rng, int(rows))) for _ in range(int(draws))]
        print(f"| {name} | {np.mean(gaps):z.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
