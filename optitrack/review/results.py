"""What a review gives: the corrected lineage, and labels to train on."""

import numpy as np
import pandas as pd
from scipy.special import expit

from optitrack.models.constraints import Exclusion
from optitrack.models.hypothesis import DIVISION, GAP
from optitrack.models.lineage import Lineage, Probabilities
from optitrack.review.beliefs import Beliefs
from optitrack.review.draft import Draft


def marked(beliefs: Beliefs) -> Lineage:
    """The draft's lineage with its probabilities, and two more columns.

    ``parent_review`` and ``children_review`` are "confirmed" where answers settle that side of the detection,
    and "presumed" elsewhere.
    """
    draft, pool = beliefs.draft, beliefs.draft.pool
    plain, count = draft.lineage(), len(draft.cells)
    target, columns, share = beliefs.shares(draft.everything[::2])
    keys = pool.partners(2 * target, columns).astype(np.int64) // 2 * count + target[:, None]
    place = pd.Index(plain.source * count + plain.target).get_indexer(keys.ravel())
    link = np.bincount(place + 1, np.repeat(share, 2), len(plain.source) + 1)[1:].clip(0, 1)
    own = expit(-draft.given_doubt(2 * plain.target))
    link = np.where(np.isnan(own), link, own)
    link[draft.facts.settle(2 * plain.target) | draft.facts.settle(2 * plain.source + 1)] = 1
    source, columns, share = beliefs.shares(draft.everything[1::2])
    divides, division = (
        (draft.holder[2 * source + 1] == columns) & (pool.kind[columns] == DIVISION),
        np.full(count, np.nan),
    )
    division[source[divides]] = share[divides]

    status = np.where(draft.facts.settle(draft.everything), "confirmed", "presumed")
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
        origin={"review": [f"{len(draft.facts.of):,} answers stand"]},
    )


def labels(draft: Draft) -> pd.DataFrame:
    """The claimed links, and the candidate links that the claims rule out."""
    pool, true = draft.pool, np.array(draft.facts.links(), int).reshape(-1, 2)
    ends = pool.ports[pool.kind <= GAP][:, [0, 2]]
    false = ends[draft.facts.settle(ends).any(axis=1)] // 2
    table = pd.DataFrame(draft.cells.ids[np.vstack([true, false])], columns=["source", "target"])
    table["linked"] = (np.arange(len(table)) < len(true)).astype(int)
    return table.drop_duplicates(["source", "target"], ignore_index=True)
