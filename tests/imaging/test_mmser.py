import numpy as np
import pytest
import tifffile
from scipy import ndimage

from optitrack import metrics
from optitrack.imaging import fit_ratios, segment
from optitrack.models.segmentation import ComponentTree, ExtremalRegions, instability, stable_regions
from optitrack.models.segmentation.tree import shapes_of
from optitrack.simulate import exposure_stack

STACK = exposure_stack((128, 128), cells=8, seed=5)


def components(image, threshold):
    labels, count = ndimage.label(image >= threshold)
    return [frozenset(np.flatnonzero(labels == k + 1)) for k in range(count)]


@pytest.mark.parametrize("shape", [(9, 11), (4, 5, 6), (1, 7), (1, 1)])
@pytest.mark.parametrize(("top", "dtype"), [(5, np.uint8), (65535, np.uint16), (9, float)])
def test_the_tree_holds_each_component_once(shape, top, dtype):
    image = np.random.default_rng(0).integers(top + 1, size=shape).astype(dtype)
    tree = ComponentTree.of(image)
    nodes = [frozenset(tree.pixels(k)) for k in range(len(tree))]
    assert sorted(map(sorted, nodes)) == sorted(
        map(sorted, {c for t in np.unique(image) for c in components(image, t)})
    )
    shapes = shapes_of([sorted(pixels) for pixels in nodes], shape)
    for k, pixels in enumerate(nodes):
        values, drawn = image.ravel()[list(pixels)], np.zeros(shape, np.int32)
        assert (tree.level[k], tree.peak[k], tree.sums(image)[k]) == (
            values.min(),
            values.max(),
            values.sum(),
        )
        assert nodes[tree.parent[k]] == min((c for c in nodes if c > pixels), key=len, default=pixels)
        shapes.paint(drawn, np.array([k]), np.array([1]))
        assert set(np.flatnonzero(drawn)) == pixels


def test_the_published_example():
    assert instability(901, [954, 923, 811, 547]) == pytest.approx(0.144, abs=5e-4)


def test_instability_matches_its_definition():
    rng = np.random.default_rng(0)
    images = (ndimage.gaussian_filter(rng.random((3, 24, 24)), (0.7, 1.5, 1.5)) * 40).astype(np.uint8)
    stack = [ExtremalRegions(tree, tree.area > 3) for tree in map(ComponentTree.of, images)]
    regions, psi, checked = stack[1], stable_regions(stack)[1][1], 0
    for node, t, value in zip(regions.node, regions.threshold, psi, strict=True):
        own, areas = frozenset(regions.tree.pixels(node)), []
        for exposure, at in ((1, t - 1), (1, t + 1), (0, t), (2, t)):
            overlaps = [(len(c & own), len(c)) for c in components(images[exposure], at) if c & own] or [
                (0, 0)
            ]
            areas.append({size for shared, size in overlaps if shared == max(overlaps)[0]})
        if max(map(len, areas)) == 1:  # No tie for the largest overlap.
            checked += 1
            assert value == pytest.approx(np.mean([min(abs(a / len(own) - 1), 1) for (a,) in areas]))
    assert checked > 10


def test_cells_halos_and_stages():
    result = segment(STACK.images)
    assert metrics.dice(result.labels, STACK.labels) > 0.93 and metrics.dice(result.halos, STACK.halos) > 0.78
    assert "mitotic" in STACK.stages
    assert metrics.dacc(result.labels, result.cells["stage"], STACK.labels, STACK.stages) == 1
    for copy in (STACK.images * np.uint16(257), STACK.images / np.float32(255), STACK.images[::-1]):
        assert np.array_equal(segment(copy).labels, result.labels)
    assert metrics.dice(segment(~STACK.images, bright=True).labels, result.labels) > 0.98


@pytest.mark.parametrize(
    "stack", [np.zeros((3, 20, 20)), np.full((2, 20, 20), 255), exposure_stack((96, 96), cells=0).images]
)
def test_blank_stacks(stack):
    result = segment(stack)
    assert result.cells.empty and not result.labels.any() and not result.halos.any()


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        (np.ones((9, 9)), "two or more"),
        (np.ones((1, 9, 9)), "two or more"),
        ([np.ones((3, 3)), np.ones((3, 4))], "shapes differ"),
        (np.full((2, 3, 3), np.nan), "exposure 0 has 9 NaN"),
    ],
)
def test_bad_stacks(stack, message):
    with pytest.raises(ValueError, match=message):
        segment(stack)


def test_fitting_the_ratios():
    assert fit_ratios([0.5, 1, 2, 3, 5], ["normal", "normal", "transitional", "transitional", "mitotic"]) == (
        1.5,
        4,
    )


@pytest.mark.parametrize("axes", ["QYX", "CYX", "ZYX", "TYX", "TCYX", "TZYX"])
def test_the_command_finds_the_exposures(cli, tmp_path, axes):
    images = STACK.images[::3] if len(axes) == 3 else np.array([STACK.images[::3]] * 2)
    settings = {"photometric": "minisblack"} if "Q" in axes else {"imagej": True, "metadata": {"axes": axes}}
    tifffile.imwrite(tmp_path / "e.tif", images, **settings)
    assert (
        cli("segment", tmp_path / "e.tif", "-o", tmp_path / "c.tif", "--halos", tmp_path / "h.tif").code == 0
    )
    cells = tifffile.imread(tmp_path / "c.tif")
    assert cells.shape == tifffile.imread(tmp_path / "h.tif").shape == (*images.shape[:-3], 128, 128)
    assert metrics.dice(cells.reshape(-1, 128, 128)[-1], STACK.labels) > 0.9


def test_the_command_refuses_a_lone_exposure_and_a_time_lapse(cli, tmp_path):
    for images, message in ((STACK.images[2], "one exposure"), (STACK.images[[2, 2]], "equally bright")):
        tifffile.imwrite(tmp_path / "e.tif", images)
        assert message in cli("segment", tmp_path / "e.tif", "-o", tmp_path / "c.tif").err
