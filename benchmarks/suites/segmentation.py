from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from scipy import ndimage

import optitrack as ot
from benchmarks.common import HELD_OUT, Json, cases, timed
from benchmarks.parts import Rows, show_parts
from optitrack import io, metrics, simulate
from optitrack.detectors.regions import Regions
from optitrack.imaging import segment, track_candidates
from optitrack.io.masks import painted
from optitrack.models.segmentation import ComponentTree, ExtremalRegions, stable_regions
from optitrack.solvers import worker


def segmentation(
    data: Annotated[
        Path | None,
        typer.Option(exists=True, help="The folder of real data, which holds video/ and lineage/."),
    ] = None,
    part: Annotated[
        list[str] | None,
        typer.Option(help="agreement, tree, mmser, joint, real or alternatives. May be repeated."),
    ] = None,
    patience: Annotated[
        float, typer.Option(help="Stop scikit-image's max_tree after this many seconds.")
    ] = 20,
    as_json: Json = False,
) -> None:
    """The component tree, graph cuts, MMSER, region selection, and selecting while tracking."""
    parts = {"agreement": _agreement(), "tree": _tree(patience), "mmser": _mmser(), "joint": _joint()}
    if data:
        parts |= {"real": _real(data / "video"), "alternatives": _alternatives(data)}
    show_parts(parts, part, as_json)


def _movie(seed: int, noise: float, mottle: float = 0) -> tuple[simulate.Simulation, np.ndarray, Regions]:
    """Blurred, noisy and mottled cells, and a detector that is fitted to the dots of the first frame."""
    movie = simulate.dividing_cells(25, 20, masks=True, capacity=40, seed=seed)
    images, rng = np.asarray(movie.images, float), np.random.default_rng(seed)
    floor, texture = np.median(images), ndimage.gaussian_filter(rng.normal(size=images.shape), (0, 2, 2))
    images = floor + (images - floor) * np.exp(mottle * texture / texture.std())
    images = ndimage.gaussian_filter(images, (0, 1, 1)) + rng.normal(0, noise, images.shape)
    return movie, images, Regions().fit(images, movie.cells.select(movie.cells.t == 0))


def _agreement() -> Rows:
    _, images, detector = _movie(100, 60)
    cut = segment(simulate.exposure_stack(seed=100).images).model
    for model in (cut, detector.model(images[-1])):
        table = ot.compare(model).query("status != 'unsupported'")
        excess = (table["objective"] - table["objective"].min()) / table["objective"].abs()
        table = table.assign(model=type(model).__name__, excess=excess)
        yield from table[["model", "solver", "status", "excess", "solve_seconds"]].to_dict("records")


def _max_tree_seconds(image: np.ndarray) -> float:
    from skimage.morphology import max_tree

    return timed(lambda: max_tree(image))[1]


def _tree(patience: float) -> Rows:
    shape = (1040, 1388)
    clean, noisy = (simulate.phase_dic_pair(shape, noise=noise, seed=100).phase for noise in (0, 0.02))
    frames = {"clean, 8-bit": (clean >> 8).astype(np.uint8), "noisy, 8-bit": (noisy >> 8).astype(np.uint8)}
    for name, frame in (frames | {"noisy, 16-bit": noisy}).items():
        ours = timed(lambda frame=frame: ComponentTree.of(frame), 4)[1]  # type: ignore[misc]
        worker.call(_max_tree_seconds, frame[:8, :8])
        try:
            theirs, bound = worker.call(_max_tree_seconds, frame, timeout=patience), ""
        except TimeoutError:
            theirs, bound = patience, "over "
        yield {"frame": name, "seconds": ours, "max_tree": theirs, "ratio": f"{bound}{theirs / ours:,.0f}"}


def _mser(image: np.ndarray, unstable: float) -> np.ndarray:
    """The union of one 8-bit exposure's dark MSERs, at the smoothing and threshold step of `segment`."""
    tree = ComponentTree.of((50 - ndimage.uniform_filter(image / 255, 3) * 50).astype(np.uint8))
    regions = ExtremalRegions(tree, (tree.area >= 20) & (tree.area <= 1000))
    ((rows, psi),) = stable_regions([regions])
    return tree.coverage(regions.node[rows[psi[rows] < unstable]]) > 0


def _mmser() -> Rows:
    stacks = [
        simulate.exposure_stack(noise=2.0 + k, unevenness=0.2 + 0.05 * k, seed=100 + k) for k in range(8)
    ]
    truth = [stack.labels for stack in stacks]

    def scores(name: str, masks: list[np.ndarray]) -> dict[str, object]:
        return {"method": name, "SACC": metrics.sacc(masks, truth), "Dice": metrics.dice(masks, truth)}

    found = [segment(stack.images) for stack in stacks]
    row = scores("MMSER", [each.labels for each in found])
    row["halo Dice"] = metrics.dice([each.halos for each in found], [stack.halos for stack in stacks])
    for stage in ("mitotic", "normal"):
        pairs = zip(found, stacks, strict=True)
        row[f"DACC {stage}"] = np.mean(
            [metrics.dacc(a.labels, a.cells["stage"], b.labels, b.stages, stage) for a, b in pairs]
        )
    yield row
    # Each baseline is shown at 200 ms, and at the exposure that is best against the truth.
    times = dict(enumerate(simulate.microscopy.EXPOSURES))
    plain = [
        max(
            (
                scores(f"MSER at {ms} ms", [_mser(s.images[k], psi) for s in stacks])
                for psi in (0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
            ),
            key=_dice,
        )
        for k, ms in times.items()
    ]
    whole = [
        scores(f"every step, at {ms} ms only", [segment(s.images[[k, k]]).labels for s in stacks])
        for k, ms in times.items()
    ]
    for rows in (plain, whole):
        yield from (rows[2], max(rows, key=_dice))


def _dice(row: dict) -> float:
    return row["Dice"]


def _flawed(masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A segmentation that loses, halves or joins to a neighbour that it touches one cell in twenty each."""
    flawed = masks.astype(np.int32)
    for frame in flawed:
        boxes = ndimage.find_objects(frame)
        for label, (box, fault) in enumerate(zip(boxes, rng.integers(20, size=len(boxes)), strict=True), 1):
            if box is None or fault > 2:
                continue
            near = frame[tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in box)]
            own = near == label
            if fault == 0:
                near[own] = 0
            elif fault == 1:
                near[own & (np.arange(near.shape[1]) > np.nonzero(own)[1].mean())] = len(boxes) + label
            elif len(others := near[ndimage.binary_dilation(own, iterations=3) & ~own & (near > 0)]):
                near[own] = np.bincount(others).argmax()
    return flawed


def _versus(runs: Sequence[tuple[ot.Lineage, ot.Lineage, ot.Lineage]]) -> dict[str, object]:
    """The scores of (truth, tracking after the masks are chosen, choosing them while tracking)."""
    after, joint = (pd.DataFrame([dict(ot.evaluate(run[k], run[0])) for run in runs]) for k in (1, 2))
    return {
        "TRA after": f"{after['TRA'].mean():.4f}",
        "TRA together": f"{joint['TRA'].mean():.4f}",
        "link errors after": after["link_errors"].sum(),
        "link errors together": joint["link_errors"].sum(),
        "ahead in": f"{(joint['TRA'] > after['TRA']).sum()} of {len(runs)}",
        "behind in": (joint["TRA"] < after["TRA"]).sum(),
    }


def _joint() -> Rows:
    for name, mottle in {"smooth": 0, "mottled": 0.3}.items():
        movies = (_movie(100 + k, noise, mottle) for k, noise in enumerate((40, 60, 80, 100, 120, 140)))
        runs = [
            (
                movie.truth,
                ot.track(by.predict(images), verbose=False),
                track_candidates(by.candidates(images)),
            )
            for movie, images, by in movies
        ]
        yield {"cells": name} | _versus(runs)


def _alternatives(data: Path) -> Rows:
    for case in cases(data, ["nuclei-fast", "epidermis-2"]):
        masks, rng = np.asarray(io.read_movie(case.folder / "masks.tif")), np.random.default_rng(100)
        flawed = [_flawed(masks, rng) for _ in range(2)]
        unseen = {"networks": HELD_OUT / f"{case.family}.npz"}
        run = case.truth, ot.track(flawed[0], verbose=False, **unseen), track_candidates(flawed, **unseen)
        yield {"case": case.name} | _versus([run])


def _real(folder: Path) -> Rows:
    images, masks = (np.asarray(io.read_movie(folder / f"nuclei-{name}.tif")) for name in ("images", "masks"))
    truth = ot.read_detections(masks)
    for most in (None, 8):
        runs = []
        for t in range(len(images)):
            dots = truth.select(np.random.default_rng(t).permutation(np.flatnonzero(truth.t == t))[:most])
            detector, others = Regions().fit(images, dots), np.arange(len(images)) != t
            found = detector.predict(images)
            labels, centres = np.array(list(painted(found, found["label"]))), truth.select(truth.t != t)
            at = labels[(centres.t, *np.rint(centres.positions).astype(int).T)]
            hits = np.unique([centres.t[at > 0], at[at > 0]], axis=1).shape[1]
            f1 = 2 * hits / (len(centres) + np.count_nonzero(found.t != t))
            runs.append(
                (f1, metrics.detection_f1(labels[others], masks[others]), detector.fitted["candidate_recall"])
            )
        mean = dict(zip(("F1", "F1 at IoU 0.5", "candidate recall"), np.mean(runs, axis=0), strict=True))
        yield {"dots": most or "all of one frame", **mean, "worst F1": min(runs)[0]}
