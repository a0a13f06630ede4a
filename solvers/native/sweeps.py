"""Coordinate ascent on the row prices."""

import numpy as np

from optitrack.solvers.native.system import ALL_BUT_ONE, NONE, ONE, OTHER, TOLERANCE, System, choose, kernel


def settle(s: System, mask: np.ndarray, allowed: np.ndarray, margin: float) -> None:
    """Sweep the rows in ``mask`` a few times, then only the unmet ones and the ``allowed`` around them."""
    rows = np.flatnonzero(mask)
    sweep(s, rows, 4, margin)
    for _ in range(2):
        if not choose(s, rows):
            return
        unsettled = np.zeros_like(mask)
        unsettled[rows[np.abs(s.residual[rows]) > TOLERANCE]] = True
        surround(s, unsettled, allowed, 2, 1.0)
        rows = np.flatnonzero(unsettled)
        sweep(s, rows, 10, margin)
    choose(s, rows)


@kernel
def share_costs(s: System) -> None:
    """Start each "choose one" row's price at the cheapest share of a column's cost that falls to it."""
    starts, columns, _ = s.rows
    for row in range(len(s.price)):
        if s.kind[row] == ONE:
            least = np.inf
            for entry in range(starts[row], starts[row + 1]):
                column = columns[entry]
                least = min(least, s.cost[column] / (s.columns.starts[column + 1] - s.columns.starts[column]))
            s.price[row] = least


@kernel
def sweep(s: System, rows: np.ndarray, passes: int, margin: float) -> None:
    """Go over the rows forwards and backwards, moving each price to where the row picks just one column.

    That is midway between the two smallest reduced costs, which leaves the most room for the rows on
    either side. ``margin`` stands in for the second where there is none.
    """
    starts, columns, _ = s.rows
    reduced, price, kinds = s.reduced, s.price, s.kind
    for done in range(passes):
        for k in range(len(rows)):
            row = rows[len(rows) - 1 - k if done % 2 else k]
            kind = kinds[row]
            if kind == OTHER:
                continue
            sign = -1.0 if kind == ALL_BUT_ONE else 1.0
            first = second = np.inf
            for entry in range(starts[row], starts[row + 1]):
                value = sign * reduced[columns[entry]]
                larger = value if value > first else first
                first = value if value < first else first
                second = larger if larger < second else second
            step = first - margin if kind == NONE else sign * (first + min(second, first + margin)) / 2
            price[row] += step
            for entry in range(starts[row], starts[row + 1]):
                reduced[columns[entry]] -= step


@kernel
def surround(s: System, marked: np.ndarray, allowed: np.ndarray, hops: int, within: float) -> None:
    """Also mark the ``allowed`` rows up to ``hops`` away, by columns of reduced cost up to ``within``."""
    queue, size = np.empty(len(marked), np.int64), 0
    for row in range(len(marked)):
        if marked[row]:
            queue[size] = row
            size += 1
    done = 0
    for _ in range(hops):
        frontier = size
        for row in queue[done:frontier]:
            for entry in range(s.rows.starts[row], s.rows.starts[row + 1]):
                column = s.rows.indices[entry]
                if s.reduced[column] <= within and s.kind[row] != OTHER:
                    for other in s.columns.indices[s.columns.starts[column] : s.columns.starts[column + 1]]:
                        if allowed[other] and not marked[other]:
                            marked[other] = True
                            queue[size] = other
                            size += 1
        done = frontier
