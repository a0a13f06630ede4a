"""What a review gives: the corrected lineage, and labels to train on."""

import numpy as np
import pandas as pd

from optitrack.models.constraints import Exclusion
from optitrack.models.hypothesis import DIVISION, GAP
from optitrack.models.lineage import Lineage, Probabilities
from optitrack.review.draft import Draft


def marked(draft: Draft) -> Lineage:
    """The draft's lineage with its probabilities, and two more columns.

    ``parent_review`` and ``children_review`` are "confirmed" where answers settle that side of the detection,
    and "presumed" elsewhere.
    """
    plain, pool, belief = draft.lineage(), draft.pool, draft.belief
    which, columns = pool.covering(2 * np.arange(len(draft.cells)))
    parents = pool.partners(2 * which, columns)
    found = (
        pd.Series(np.repeat(belief[columns], 2)).groupby([parents.ravel() // 2, np.repeat(which, 2)]).sum()
    )
    links = pd.MultiIndex.from_arrays([plain.source, plain.target])
    link = np.where(links.isin(draft.claims.links()), 1, found.reindex(links).to_numpy().clip(0, 1))
    leaving = draft.holder[1:-1:2]
    division = np.where(pool.kind[leaving] == DIVISION, belief[leaving], np.nan)

    status = np.where(draft.is_settled(draft.everything), "confirmed", "presumed")
    cells = draft.cells.assign(parent_review=status[::2], children_review=status[1::2])
    kept = np.ones(len(cells), bool)
    for rule in pool.model.constraints:
        if isinstance(rule, Exclusion):
            kept[rule.members(cells)] = ~plain.rejected[rule.members(cells)]
    row = np.cumsum(kept) - 1
    return Lineage(
        cells if kept.all() else cells.select(kept),
        row[plain.source],
        row[plain.target],
        rejected=plain.rejected[kept],
        probabilities=Probabilities(link, division[kept]),
        origin={"review": [f"{len(draft.claims.of):,} answers stand"]},
    )


def labels(draft: Draft) -> pd.DataFrame:
    """The claimed links, and the candidate links that the claims rule out."""
    pool, true = draft.pool, np.array(draft.claims.links(), int).reshape(-1, 2)
    ends = pool.ports[pool.kind <= GAP][:, [0, 2]]
    false = ends[draft.is_settled(ends).any(axis=1)] // 2
    table = pd.DataFrame(draft.cells.ids[np.vstack([true, false])], columns=["source", "target"])
    table["linked"] = (np.arange(len(table)) < len(true)).astype(int)
    return table.drop_duplicates(["source", "target"], ignore_index=True)
