import pickle

import av
import numpy as np
import pytest

from optitrack.io.video import DamagedVideoError, Video

FRAMES = 40
FORMATS = {
    "a.mp4": ("libx264", {"movflags": "faststart"}),
    "a.mkv": ("libx264", {}),
    "a.avi": ("mpeg4", {}),
    "b.avi": ("libx264", {}),
    "a.ts": ("libx264", {}),
}


def write(path, rotation=0):
    """A video whose frame t has a mean of 20 + 5 t."""
    codec, options = FORMATS.get(path.name, ("libx264", {}))
    noise = np.random.default_rng(0).integers(-15, 16, (FRAMES, 48, 64))
    with av.open(str(path), "w", options=options) as container:
        settings = {"g": "8", "threads": "1", "qmax": "12", "bf": "2", "b_strategy": "0"}
        settings["sc_threshold"] = (
            "0" if codec == "libx264" else "1000000000"
        )  # Or noise makes only keyframes.
        stream = container.add_stream(codec, rate=30, width=64, height=48, options=settings)
        if rotation:
            stream.set_display_rotation(rotation)
        for t in range(FRAMES):
            frame = av.VideoFrame.from_ndarray((20 + 5 * t + noise[t]).astype(np.uint8), format="gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def number(frame):
    return round((frame.mean() - 20) / 5)


@pytest.mark.parametrize("name", FORMATS)
def test_frames_come_in_order_and_by_number(tmp_path, name):
    video = Video(write(tmp_path / name))
    assert video.shape == (FRAMES, 48, 64)
    assert [number(frame) for frame in video] == list(range(FRAMES))
    order = np.random.default_rng(1).integers(0, FRAMES, 25).tolist()
    assert [number(video[t]) for t in order] == order
    assert number(pickle.loads(pickle.dumps(video))[-1]) == FRAMES - 1


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "b.avi"])
def test_a_cut_off_file_names_the_first_frame_that_it_lacks(tmp_path, name):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    seen = []
    with pytest.raises(DamagedVideoError) as raised:
        seen.extend(number(frame) for frame in Video(path))
    assert len(seen) > 3
    assert seen == list(range(raised.value.frame))
    assert f"frame {len(seen)}" in str(raised.value)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_wherever_a_file_is_cut_its_frames_keep_their_numbers(tmp_path, name):
    path = write(tmp_path / name)
    whole = path.read_bytes()
    with av.open(str(path)) as container:
        seams = [packet.pos for packet in container.demux() if packet.size]
    for size in [seam + more for seam in seams[20:-3] for more in (0, 20)]:
        path.write_bytes(whole[:size])
        video, seen = Video(path), []
        with pytest.raises(DamagedVideoError) as raised:
            seen.extend(number(frame) for frame in video)
        assert len(video) == FRAMES
        assert seen == list(range(raised.value.frame))


def test_damage_in_the_middle_is_not_concealed(tmp_path):
    path = write(tmp_path / "a.mp4")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
    path.write_bytes(data)
    with pytest.raises(DamagedVideoError) as raised:
        list(Video(path))
    assert 5 < raised.value.frame < 30


def test_a_phone_video_is_turned_upright(tmp_path):
    assert Video(write(tmp_path / "phone.mov", rotation=90)).shape == (FRAMES, 64, 48)


@pytest.mark.parametrize("content", [b"", b"t,y,x\n"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(ValueError, match="not a video"):
        Video(tmp_path / "a.mp4")


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = write(tmp_path / "a.avi")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Fliß".encode("latin-1")))
    assert [number(frame) for frame in Video(path)] == list(range(FRAMES))
