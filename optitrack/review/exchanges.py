"""What it would cost to choose each other hypothesis: the cheapest exchange that brings it in.

Belief propagation is far too sure where two cells could swap, since it settles on one side of any short
cycle. Those are the very errors that a review looks for, so it prices the alternatives one by one.
"""

import numpy as np
from numba import njit
from scipy import sparse

#: An exchange brings in at most so many hypotheses, and its search tries at most so many.
DEPTH, TRIES = 8, 300
#: No exchange is sought that costs more than the budget, or the margin more than its rows' cheapest.
BUDGET, MARGIN = 20.0, 7.0
HELD, OPEN, TAKEN = range(3)


def regrets(cover: sparse.csr_array, cost: np.ndarray, chosen: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each ``wanted`` column, the least rise in cost from choosing it.

    ``chosen`` covers each row of ``cover`` once. Reduced costs make the search short: they give the same
    rises, and under them no step of an exchange lowers its cost by much.
    """
    by_column, holder = cover.tocsc(), cover.indices[chosen[cover.indices]]
    order = np.argsort(cost)
    order = order[~chosen[order]]
    rivals = by_column[:, order].tocsr()  # Each row's columns, the cheapest first.
    arrays = (
        rivals.indptr,
        order[rivals.indices],
        by_column.indptr,
        by_column.indices,
        holder,
        order[wanted[order]],
    )
    return _search(cost, *(each.astype(np.int32, copy=False) for each in arrays))


@njit(cache=True, nogil=True)
def _search(
    cost: np.ndarray,
    row_starts: np.ndarray,
    columns: np.ndarray,
    column_starts: np.ndarray,
    rows: np.ndarray,
    holder: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    regret = np.zeros(len(cost))
    state, opened = np.zeros(len(holder), np.int8), np.empty(9 * DEPTH + 9, np.int32)
    # For each depth: the column taken, the entries left to try, the rows opened and the cost before it.
    taken, entry, stop = np.empty(DEPTH, np.int32), np.empty(DEPTH, np.int32), np.empty(DEPTH, np.int32)
    counts, spent = np.zeros(DEPTH + 1, np.int32), np.zeros(DEPTH + 1)
    least = np.full(len(holder), BUDGET)
    for first in order:
        own = rows[column_starts[first] : column_starts[first + 1]]
        budget = 0.0
        for row in own:
            budget = max(budget, min(least[row] + MARGIN, BUDGET))
        best, depth, column, tries = np.inf, 0, first, 0
        while True:
            if column >= 0:  # Take it, and evict what held its rows.
                total, count = spent[depth] + cost[column], counts[depth]
                for row in rows[column_starts[column] : column_starts[column + 1]]:
                    if state[row] == HELD:
                        total -= cost[holder[row]]
                        for other in rows[column_starts[holder[row]] : column_starts[holder[row] + 1]]:
                            state[other], opened[count] = OPEN, other
                            count += 1
                    state[row] = TAKEN
                taken[depth], entry[depth], stop[depth] = column, 0, 0
                counts[depth + 1], spent[depth + 1] = count, total
                if depth == 0:
                    best = max(total + 2, budget)
                gap = -1
                for row in opened[:count]:
                    if state[row] == OPEN:
                        gap = row
                if gap < 0 and total < best:
                    best = total
                elif gap >= 0 and depth + 1 < DEPTH and total < min(best, budget):
                    entry[depth], stop[depth] = row_starts[gap], row_starts[gap + 1]
                depth, tries = depth + 1, tries + 1

            column, last = -1, depth - 1
            while column < 0 and entry[last] < stop[last] and tries < TRIES:
                column = columns[entry[last]]
                entry[last] += 1
                if spent[depth] + cost[column] >= best:
                    column = -1
                    break
                for row in rows[column_starts[column] : column_starts[column + 1]]:
                    if state[row] == TAKEN:
                        column = -1
            if column < 0:  # Put the last one back.
                depth = last
                for row in rows[column_starts[taken[depth]] : column_starts[taken[depth] + 1]]:
                    state[row] = OPEN
                for row in opened[counts[depth] : counts[depth + 1]]:
                    state[row] = HELD
                if depth == 0:
                    break
        regret[first] = best
        for row in own:
            least[row] = min(least[row], best)
    return regret
