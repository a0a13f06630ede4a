"""What some checked links say about a model's hypotheses, however they were chosen."""

from dataclasses import dataclass

import numpy as np

from optitrack.models.hypothesis import APPEAR, DIVISION, Hypotheses

#: A link is sure if the model gives it this probability.
SURE = 0.95
#: The shares of sure links that labels must hold: after a labelled link, beside one, and in a whole frame.
ONWARD, SISTERS, WHOLE_FRAME = 0.97, 0.7, 0.9


@dataclass(frozen=True, eq=False)
class Evidence:
    """Masks over the hypotheses.

    Attributes
    ----------
    ruled_out
        Those that the labels contradict.
    unasked
        Those among them that are no surprise. Whoever lists only true links never lists the start or end of
        a track, so the absence of these says nothing of how common they are.
    judged
        Those that the labels confirm or contradict.
    missed
        The share of the true links that the model took for false, and that answered no question.
    """

    ruled_out: np.ndarray
    unasked: np.ndarray
    judged: np.ndarray
    missed: float

    @classmethod
    def of(cls, h: Hypotheses, true: np.ndarray, false: np.ndarray, probability: np.ndarray) -> "Evidence":
        """From the rows of true and false links, and the model's ``probability`` of each distinct link."""
        size = len(h.cells) + 1  # Row -1 stands for no detection.
        source, target, holds = h.distinct_links
        mother, linking = h.source[:, 0], h.kind <= DIVISION
        parent, children = np.full(size, -1), np.bincount(true[:, 0], minlength=size)
        parent[true[:, 1]] = true[:, 0]
        held = np.count_nonzero(parent[h.target] == mother[:, None], axis=1) * linking
        followed, whole = _coverage(h, parent >= 0, children > 0, probability > SURE)

        # If no hypothesis holds all of a source's children, any choice there is wrong, and teaches nothing.
        reached = children == 0
        reached[mother[linking & (held == children[mother])]] = True
        has_parent, has_child = (parent >= 0) & reached[parent], (children > 0) & reached
        settled = (whole | (has_child & followed)) & reached

        ruled_out = holds @ np.isin(source * size + target, false @ [size, 1]) > 0
        ruled_out |= (has_parent[h.target] & (parent[h.target] != mother[:, None])).any(axis=1)
        ruled_out |= has_child[mother] & (held < children[mother])
        ruled_out |= settled[mother] & linking & (held < 1 + (h.kind == DIVISION))

        # A link that comes with a false rival answered a question, whose answer could have been "none".
        asked_out, asked_in = (np.bincount(rows, minlength=size) > 0 for rows in false.T)
        offered = has_parent & ~(asked_in | asked_out[parent] | whole[parent])
        unasked = np.isin(mother, parent[offered]) if followed else offered[h.target[:, 0]]
        confirmed = parent[target] == source
        return cls(
            ruled_out,
            unasked & (h.kind >= APPEAR),
            ruled_out | (held > 0) | settled[mother],
            np.count_nonzero(offered[target] & confirmed & (probability < 0.5)) / max(confirmed.sum(), 1),
        )


def _coverage(
    h: Hypotheses, has_parent: np.ndarray, has_child: np.ndarray, sure: np.ndarray
) -> tuple[bool, np.ndarray]:
    """Whether the labels follow tracks through divisions, and a mask of the frames' rows that they cover."""
    source, target = (rows[sure] for rows in h.distinct_links[:2])
    frame = np.unique(h.cells.time, return_inverse=True)[1]
    begun = np.bincount(frame, has_child[:-1]) > 0
    onward = has_child[source[has_parent[source] & begun[frame[source]]]]
    sisters = has_parent[target[has_child[source] & (np.bincount(source)[source] == 2)]]
    followed = (
        len(onward) > 10 and onward.mean() >= ONWARD and 2 * sisters.sum() >= (1 + SISTERS) * len(sisters)
    )
    listed, expected = (np.bincount(frame[source], each, len(begun)) for each in (has_parent[target], None))
    return bool(followed), np.append((followed & (listed > WHOLE_FRAME * expected))[frame], False)
