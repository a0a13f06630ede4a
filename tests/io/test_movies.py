import pickle
import tracemalloc

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from skimage.measure import regionprops_table

import optitrack as ot
from optitrack import io

MOVIE = np.random.default_rng(0).integers(0, 999, (11, 5, 2, 6, 7), np.uint16)  # t, z, c, y, x


@pytest.mark.parametrize("count", [1, 3, 4, 11])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"byteorder": ">"}])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_plain_stack_is_time(tmp_path, count, options):
    tifffile.imwrite(tmp_path / "a.tif", frames := MOVIE[:count, 0, 0], **options)
    movie = pickle.loads(pickle.dumps(io.read_movie(tmp_path / "a.tif")))
    assert np.array_equal(movie, frames)
    assert np.array_equal(movie[-1], frames[-1])
    assert movie.spacing is None


def test_a_stack_appended_frame_by_frame(tmp_path):
    for frame in MOVIE[:, 0, 0]:
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    assert np.array_equal(io.read_movie(tmp_path / "a.tif"), MOVIE[:, 0, 0])


@pytest.mark.parametrize("kind", ["imagej", "truncated imagej", "ome", "ome-zarr"])
def test_axes_channels_and_pixel_sizes(tmp_path, kind):
    path = tmp_path / ("a.zarr" if kind == "ome-zarr" else "a.tif")
    if "imagej" in kind:
        metadata = {"axes": "TZCYX", "spacing": 2.5, "unit": "um"}
        tifffile.imwrite(
            path, MOVIE, imagej=True, resolution=(4, 2), metadata=metadata, truncate="trunc" in kind
        )
    elif kind == "ome":
        sizes = {
            "PhysicalSizeZ": 2500,
            "PhysicalSizeZUnit": "nm",
            "PhysicalSizeY": 0.5,
            "PhysicalSizeX": 0.25,
        }
        tifffile.imwrite(path, MOVIE.transpose(2, 1, 0, 3, 4), ome=True, metadata={"axes": "CZTYX", **sizes})
    else:
        group = zarr.open_group(path, mode="w")
        group.create_array("0", data=MOVIE.transpose(0, 2, 1, 3, 4))
        level = {
            "path": "0",
            "coordinateTransformations": [{"type": "scale", "scale": [9, 1, 2.5, 0.5, 0.25]}],
        }
        group.attrs["ome"] = {"multiscales": [{"axes": [{"name": a} for a in "tczyx"], "datasets": [level]}]}
    with pytest.raises(ValueError, match=r"2 channels.*--channel"):
        io.read_movie(path)
    movie = io.read_movie(path, channel=1)
    assert np.array_equal(movie, MOVIE[:, :, 1])
    assert movie.spacing == pytest.approx((2.5, 0.5, 0.25))


def test_slices_that_could_be_time(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MOVIE[:, 0, 0], imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(ValueError, match=r"no time axis.*--axes TYX"):
        io.read_movie(tmp_path / "a.tif")
    assert io.read_movie(tmp_path / "a.tif", axes="tyx").shape == (11, 6, 7)
    assert io.read_movie(tmp_path / "a.tif", axes="ZYX").shape == (1, 11, 6, 7)


def test_arrays(tmp_path):
    import dask.array

    volumes = MOVIE[:, :, 0]
    zarr.save_array(tmp_path / "a.zarr", volumes)
    np.save(tmp_path / "a.npy", volumes)
    for source in (volumes, list(volumes), dask.array.from_array(volumes), *tmp_path.iterdir()):
        assert np.array_equal(io.read_movie(source), volumes)
    colour = np.broadcast_to(np.array([10, 20, 60], np.uint8), (2, 8, 8, 3))
    assert np.array_equal(io.read_movie(colour), np.full((2, 8, 8), 30))


def test_folders_are_in_natural_order_and_hold_one_series(tmp_path):
    for t, frame in enumerate(MOVIE[:, 0, 0]):
        Image.fromarray(frame).save(tmp_path / f"t{t}_c1.png")
    (tmp_path / "._t0_c1.png").write_text("a Mac's shadow file")
    assert np.array_equal(io.read_movie(tmp_path), MOVIE[:, 0, 0])
    Image.fromarray(MOVIE[0, 0, 1]).save(tmp_path / "t0_c2.png")
    with pytest.raises(ValueError, match=r"not one numbered series.*t\*_c1.png"):
        io.read_movie(tmp_path)
    assert np.array_equal(io.read_movie(tmp_path / "t*_c1.png"), MOVIE[:, 0, 0])


@pytest.mark.filterwarnings("ignore:the file numbers skip")
@pytest.mark.parametrize(
    ("numbers", "frames"),
    [
        ((0, 1, 2, 3, 6), [0, 1, 2, 3, 6]),
        ((10, 15, 20, 30, 35), [0, 1, 2, 4, 5]),
        ((5, 10, 15), [0, 1, 2]),
        ((102, 207, 301, 409), [0, 1, 2, 3]),
        ((945, 950, 955, 1000, 1005), [0, 1, 2, 3, 4]),
    ],
)
def test_a_missing_file_is_a_gap(tmp_path, numbers, frames):
    for number in numbers:
        np.save(tmp_path / f"t{number}.npy", np.pad([[7]], 3))
    assert ot.read_detections(tmp_path).t.tolist() == frames


@pytest.mark.parametrize("options", [{}, {"imagej": True, "metadata": {"axes": "TYX"}}, {"metadata": None}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_file_that_is_cut_short(tmp_path, options, compression):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.resize(MOVIE, (9, 40, 40)), compression=compression, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=r"cannot read .*a.tif"):
        np.asarray(io.read_movie(path))


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "float64"])
@pytest.mark.parametrize("spacing", [None, (5, 0.5, 0.25)])
def test_written_movies_come_back(tmp_path, dtype, spacing):
    io.write_movie(
        iter(volumes := MOVIE[:3, :3, 0].astype(dtype)), tmp_path / "a.tif", spacing=spacing, count=3
    )
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), volumes)
    movie = io.read_movie(tmp_path / "a.tif")
    assert (movie.shape, movie.dtype, movie.spacing) == (volumes.shape, dtype, spacing)


@pytest.mark.parametrize("shape", [(40, 150), (6, 20, 70)])
def test_features_equal_regionprops(shape):
    from skimage.segmentation import expand_labels

    random = np.random.default_rng(1)
    frame = np.zeros(shape, np.uint16)
    frame.flat[random.choice(frame.size, 12, replace=False)] = random.choice(999, 12, replace=False) + 1
    frame, image = expand_labels(frame, 9), random.integers(0, 60000, shape, np.uint16)
    cells = ot.read_detections(frame[None], image[None])
    names = ["label", "area", "intensity_mean", "intensity_std", "centroid", "inertia_tensor_eigvals"]
    peer = regionprops_table(frame, image, names)
    for ours, theirs in zip(["label", "area", "intensity", "intensity_std"], names, strict=False):
        assert cells[ours] == pytest.approx(peer[theirs])
    assert pytest.approx(np.array([peer[f"centroid-{k}"] for k in range(len(shape))])) == cells.positions.T
    if len(shape) == 2:
        long, short = (peer[f"inertia_tensor_eigvals-{k}"] + 1 / 12 for k in (0, 1))
        assert cells["elongation"] == pytest.approx(np.sqrt(long / short))


def test_masks_that_are_not_labels(masks):
    noise = np.random.default_rng(0).integers(1, 200, (2, 80, 80), np.uint16)
    for bad, message in [(noise, "an image, not masks"), (masks / 2, "0.5"), (-masks.astype(int), "-2")]:
        with pytest.raises(ValueError, match=message):
            ot.read_detections(bad)
    with pytest.raises(ValueError, match="images have the shape"):
        ot.read_detections(masks, masks[1:])
    with pytest.raises(ValueError, match="--axes"):
        ot.read_detections(masks, spacing=(5, 1, 1))
    assert ot.read_detections(masks, spacing=(1, 2, 2)).spacing == (2, 2)
    assert ot.read_detections(masks.astype(float))["label"].tolist() == [1, 2, 1, 2, 9, 4, 7, 2, 4, 7]


@pytest.mark.filterwarnings("ignore:the masks are binary")
@pytest.mark.parametrize(("ground", "first", "second"), [(255, 0, 0), (2, 1, 1), (1, 2, 2), (1, 2, 3)])
def test_a_background_that_is_not_zero(ground, first, second):
    stack = np.full((3, 20, 30), ground, np.uint8)
    stack[:2, 2:6, 0:5], stack[:2, 10:13, 20:23] = first, second
    with pytest.warns(UserWarning, match=f"the value {ground} surrounds"):
        cells = ot.read_detections(stack)
    assert (cells.t.tolist(), cells["area"].tolist()) == ([0, 0, 1, 1], [20, 9, 20, 9])


@pytest.mark.filterwarnings("ignore:the masks are binary")
def test_objects_that_fill_the_frame_are_no_background():
    tissue = np.full((1, 21, 21), 255, np.uint8)
    tissue[:, 10], tissue[:, :, 10] = 0, 0
    assert ot.read_detections(tissue)["area"].tolist() == [100] * 4
    disc = np.hypot(*np.indices((21, 21)) - 10) <= 10.2
    assert ot.read_detections(disc[None])["area"].tolist() == [disc.sum()]


def test_memory_holds_a_few_frames(tmp_path):
    frame = np.zeros((512, 512), np.uint16)
    frame[10:20, 10:20], frame[40:50, 40:50] = 1, 2
    io.write_movie([frame] * 40, path := tmp_path / "a.tif")
    ot.read_detections(frame[None], frame[None])
    tracemalloc.start()
    cells = ot.read_detections(path, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(cells) == 80
    assert peak < 8 * frame.nbytes


def test_one_axes_option_serves_masks_and_their_images(tmp_path, masks):
    images = np.stack([masks * 0, masks], axis=1)
    tifffile.imwrite(tmp_path / "a.tif", images, imagej=True, metadata={"axes": "ZCYX"})
    for axes in ("TYX", "TCYX"):
        cells = ot.read_detections(masks, tmp_path / "a.tif", axes=axes, channel=1)
        assert np.array_equal(cells["intensity"], cells["label"])


def test_a_movie_past_the_limits_is_refused_at_once():
    for shape in [(2, 10**5, 10**5), (10**9, 8, 8)]:
        with pytest.raises(ValueError, match="may have up to"):
            ot.read_detections(np.broadcast_to(np.uint8(0), shape))
