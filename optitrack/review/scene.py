"""A question as HTML, for the page and for notebooks. It holds numbers and our own words only."""

import json
from collections.abc import Iterator
from importlib.resources import files

from optitrack.review.branches import branches
from optitrack.review.crops import panels
from optitrack.review.ledger import wording
from optitrack.review.question import Question

MOST_PANELS = 6


def static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


def notebook_html(question: Question) -> str:
    return f"<style>{static('scene.css')}</style>{scene(question, keys=False)}"


def scene(question: Question, keys: bool = True) -> str:
    """The crops, the answers to choose from, and the lineage around them."""
    review, port = question.review, question.port
    with review.lock:
        cells, draft = review.cells, review.draft
        numbers = {int(cells.rows(id)): number for number, id in enumerate(question.candidates, 1)}
        now, frames = int(cells.t[port // 2]), list(cells.frames)
        first = frames.index(now) - (1 if question.side == "out" else 2)
        wanted = [*(int(cells.t[row]) for row in numbers), *frames[max(first, 0) : first + 4]]
        shown = sorted(list(dict.fromkeys([now, *wanted]))[:MOST_PANELS])
        views = [panels(draft, port, numbers, shown, axis) for axis in (-2, -3)[: len(cells.axes) - 1]]
        figures = "".join(
            f'<figure class="{"now" * (t == now)}"><figcaption>frame {t}</figcaption>'
            f"{''.join(pictures)}</figure>"
            for t, *pictures in zip(shown, *views, strict=True)
        )
        tree = branches(draft, port // 2, numbers)
    sides = "Seen from above (y, x), and below that from the side (z, x). " * (len(views) > 1)
    return (
        f'<div class="optitrack-scene{" deep" * (len(views) > 1)}"><h2>{question.text}</h2>'
        f'<div><div class="crops">{figures}</div>'
        f"<p>{sides}The yellow ring is the detection in question, and is dashed in other frames. "
        "Lines are present links.</p></div>"
        f'<div class="below"><div class="choices">{"".join(_choices(question, keys))}</div>'
        f"<div>{tree}<p>The lineage, by frame. Green links are confirmed, and grey ones presumed.</p>"
        "</div></div></div>"
    )


def _choices(question: Question, keys: bool) -> Iterator[str]:
    """A button for each answer. Without ``keys``, it shows the answer's ids in place of its key."""
    ids, present = question.candidates, question.present
    number = {id: k for k, id in enumerate(ids, 1)}
    chance = {
        frozenset(o.partners) if o.partners is not None else None: o.probability for o in question.options
    }
    pairs = [
        o.partners for o in question.options if len(o.partners or ()) == 2 and {*(o.partners or ())} <= {*ids}
    ]
    if not pairs and len(ids) > 1 and question.side == "out":
        pairs = [tuple(ids[:2])]
    pairs = [pair for pair in pairs if pair != present][:2]
    choices = [
        *[("Enter", present)] * keys,
        *((str(number[id]), (id,)) for id in ids),
        *zip(("D", "G"), pairs, strict=False),
        ("E", ()),
        ("F", None),
    ]
    if not keys and present not in [partners for _, partners in choices]:
        choices.insert(0, ("", present))
    for key, partners in choices:
        text = wording(
            question.side, None if partners is None else sorted(number.get(id, 0) for id in partners)
        )
        share = chance.get(None if partners is None else frozenset(partners), 0)
        sent = json.dumps(
            None if partners is None else list(map(str, partners))
        )  # JavaScript would round large ids.
        label = key if keys else None if partners is None else list(partners)
        yield (
            f"<button data-key='{key.lower()}' data-partners='{sent}' "
            f"class='{'present' * (partners == present)}'>"
            f"<kbd>{label}</kbd><span>{'Confirm: it ' * (key == 'Enter')}{text}</span>"
            f"<small>{'&lt;1%' if share < 0.005 else f'{share:.0%}'}</small></button>"
        )
