import re

import av
import numpy as np
import pandas as pd
import pytest
import tifffile

import optitrack as ot
from optitrack.metrics import identity_scores


@pytest.fixture
def folder(movie, detector, tmp_path, monkeypatch):
    """The working folder, with the movie as video, its dots and a saved detector."""
    monkeypatch.chdir(tmp_path)
    with av.open("movie.mp4", "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=30, width=160, height=120, options={"crf": "10"})
        for frame in movie:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    movie.dots(0, 29).to_csv("dots.csv", index=False)
    detector.save("saved.json")
    return tmp_path


def test_from_video_to_tracks_statistics_and_overlay(cli, folder, movie):
    for command in (
        "detect movie.mp4 --method albp --dots dots.csv -o found.csv",
        "track found.csv --method cascade --interpolate -o tracks.csv",
        "statistics tracks.csv -o statistics.csv",
        "overlay tracks.csv --images movie.mp4 --frames 10 14 -o overlay.mp4",
    ):
        assert cli(*command.split()).code == 0
    tracks = pd.read_csv("tracks.csv")
    assert identity_scores(tracks, movie.truth, 6)["idf1"] > 0.95
    assert (
        pd.read_csv("statistics.csv")["detections"].sum() == tracks.eval("track_id > 0 & ~interpolated").sum()
    )
    travelled = np.linalg.norm(movie.positions[-1] - movie.positions[0], axis=1)
    assert np.sort(pd.read_csv("statistics.csv")["displacement"]) == pytest.approx(np.sort(travelled), abs=3)

    with av.open("overlay.mp4") as container:
        pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(pictures) == 4
    coloured = np.argwhere(np.ptp(pictures[0], axis=2) > 80) / 5
    assert np.linalg.norm(coloured[:, None] - movie.positions[10], axis=2).min(axis=0).max() < 3


def test_stacks_and_folders_give_the_same_detections(cli, folder, movie, detector):
    tifffile.imwrite("stack.tif", np.stack(list(movie)))
    (folder / "frames").mkdir()
    for t, frame in enumerate(movie):
        tifffile.imwrite(f"frames/{t}.tif", frame)
    for source in ("stack.tif", "frames"):
        assert cli("detect", source, "--detector", "saved.json", "-o", "found.csv").code == 0
        assert ot.read_detections("found.csv").positions == pytest.approx(detector.predict(movie).positions)


def test_a_cut_off_video_names_the_frame_and_keeps_the_detections(cli, folder):
    whole = (folder / "movie.mp4").read_bytes()
    (folder / "movie.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    ran = cli("detect", "movie.mp4", "--dots", "dots.csv", "-o", "found.csv")
    frame = int(re.search(r"fails at frame (\d+)", ran.err)[1])
    assert ran.code == 1
    assert frame > 5
    assert pd.read_csv("found.csv")["t"].unique().tolist() == list(range(frame))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("detect movie.mp4 -o a.csv", "--dots"),
        ("detect movie.mp4 --method sift --dots dots.csv -o a.csv", "no method 'sift'"),
        ("detect movie.mp4 --dots dots.csv -o dots.csv", "dots.csv"),
        ("detect movie.mp4 --detector dots.csv -o a.csv", "not a saved detector"),
        ("overlay dots.csv --images movie.mp4 -o movie.mp4", "movie.mp4"),
    ],
)
def test_mistakes_get_one_line_and_change_no_file(cli, folder, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    ran = cli(*command.split())
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert message in ran.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
