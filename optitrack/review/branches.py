"""The lineage around a question, as SVG."""

from collections import defaultdict

from optitrack.review.draft import Draft

REACH = 8  # Frames on each side.
STEP, LINE, MARGIN = 34, 22, 24


def branches(draft: Draft, subject: int, numbers: dict[int, int]) -> str:
    """The families of the subject's row and of the numbered rows, for a few frames each way."""
    time, t = draft.cells.time, draft.cells.t
    children: defaultdict[int, list[int]] = defaultdict(list)
    rows: list[int] = []
    waiting = [*reversed(numbers), subject]
    while waiting:
        if (row := waiting.pop()) not in rows:
            rows.append(row)
            for side in (0, 1):
                near = [partner // 2 for partner in draft.present(2 * row + side) if partner // 2 != row]
                near = [other for other in near if abs(time[other] - time[subject]) <= REACH]
                children[row] = near  # The out side comes last.
                waiting += near

    height: dict[int, float] = {}
    lines = 0

    def settle(row: int) -> float:
        nonlocal lines
        below = [settle(child) for child in children[row] if child not in height]
        height[row] = sum(below) / len(below) if below else lines
        lines += not below
        return height[row]

    born = {child for row in rows for child in children[row]}
    for row in rows:
        if row not in born:
            settle(row)
    first = min(time[row] for row in rows)
    place = {row: (MARGIN + STEP * (time[row] - first), 2 * MARGIN - 8 + LINE * height[row]) for row in rows}
    parts = [
        f'<text class="axis" x="{x}" y="14">{frame}</text>'
        for frame, x in {t[row]: place[row][0] for row in rows}.items()
    ]
    for row in rows:
        for child in children[row]:
            style = "confirmed" if 2 * child in draft.facts.linked(2 * row + 1) else "presumed"
            parts.append('<path class="{}" d="M{} {}L{} {}"/>'.format(style, *place[row], *place[child]))
    for row, (x, y) in place.items():
        role = "subject" if row == subject else "candidate" if row in numbers else "other"
        mark = f'<circle r="{3 if role == "other" else 9}"/><text>{numbers.get(row, "")}</text>'
        parts.append(f'<g class="{role}" transform="translate({x} {y})">{mark}</g>')
    width, tall = max(x for x, _ in place.values()) + MARGIN, 2 * MARGIN + LINE * lines - 12
    size = f'viewBox="0 0 {width} {tall}" width="{width}"'
    return f'<svg class="tree" {size} role="img" aria-label="lineage">{"".join(parts)}</svg>'
