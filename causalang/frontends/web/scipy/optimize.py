"""As `scipy.optimize`, for small problems."""

from typing import NamedTuple

import numpy as np

_ZERO = 1e-9


def nnls(matrix: np.ndarray, wanted: np.ndarray, maxiter: int = 0) -> tuple[np.ndarray, float]:
    """Least squares with no weight below 0, by Lawson and Hanson's active sets."""
    size = matrix.shape[1]
    weights, free, misfit = np.zeros(size), np.zeros(size, bool), float(np.linalg.norm(wanted))
    failed = np.zeros(size, bool)  # columns whose entry gained nothing but rounding
    while (untried := ~(free | failed)).any():
        # With the free columns projected out, so that their rounding hides no small slope.
        basis = np.linalg.qr(matrix[:, free])[0]
        rest, left = (part - basis @ (basis.T @ part) for part in (matrix, wanted))
        slopes = np.where(untried, left @ rest, 0)
        entering = slopes.argmax()
        if slopes[entering] <= 0:
            break
        trial = _fit_from(weights, free | (np.arange(size) == entering), matrix, wanted)
        if (smaller := float(np.linalg.norm(matrix @ trial - wanted))) < misfit:
            weights, free, misfit, failed[:] = trial, trial > 0, smaller, False
        else:
            failed[entering] = True
    return weights, misfit


def _fit_from(
    weights: np.ndarray, free: np.ndarray, matrix: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Moves towards the free columns' least squares, dropping each whose weight reaches 0."""
    while True:
        best = np.zeros(len(weights))
        best[free] = np.linalg.lstsq(matrix[:, free], wanted)[0]
        blocked = np.flatnonzero(best < 0)
        if not len(blocked):
            return best
        steps = weights[blocked] / (weights[blocked] - best[blocked])
        weights = np.maximum(weights + steps.min() * (best - weights), 0)
        free[blocked[steps.argmin()]] = False


class OptimizeResult(NamedTuple):
    success: bool
    x: np.ndarray


def linprog(costs: np.ndarray, A_eq: np.ndarray, b_eq: np.ndarray, **_: object) -> OptimizeResult:
    """The least cost with A x = b and x >= 0, where b >= 0: the simplex method in two phases."""
    rows, size = A_eq.shape
    table = np.column_stack([np.asarray(A_eq), b_eq])
    basis = size + np.arange(rows)  # artificial variables, which never enter again
    _improve(table, basis, np.append(np.zeros(size), np.ones(rows)))
    if table[basis >= size, -1].sum() > rows * _ZERO:
        return OptimizeResult(False, np.zeros(size))
    for row in np.flatnonzero(basis >= size).tolist():
        if abs(table[row, column := int(np.abs(table[row, :-1]).argmax())]) > _ZERO:
            _pivot(table, basis, row, column)
    table, basis = table[basis < size], basis[basis < size]  # the other rows were redundant
    _improve(table, basis, costs)
    return OptimizeResult(True, np.bincount(basis, np.maximum(table[:, -1], 0), size))


def _improve(table: np.ndarray, basis: np.ndarray, costs: np.ndarray) -> None:
    """By Bland's rule, which cannot cycle."""
    size = table.shape[1] - 1
    while (gains := costs[:size] - costs[basis] @ table[:, :-1] < -_ZERO).any():
        column = int(gains.argmax())
        rows = np.flatnonzero(table[:, column] > _ZERO)
        room = np.maximum(table[rows, -1], 0) / table[rows, column]
        tied = rows[room <= room.min() + _ZERO**1.5]
        _pivot(table, basis, tied[basis[tied].argmin()], column)


def _pivot(table: np.ndarray, basis: np.ndarray, row: int, column: int) -> None:
    scaled = table[row] / table[row, column]
    table -= np.outer(table[:, column], scaled)
    table[row], basis[row] = scaled, column


def __getattr__(name: str) -> None:
    raise (AttributeError if name.startswith("__") else ImportError)(name)
