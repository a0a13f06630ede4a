"""Compiled loops over the pixels of one frame. Animals are dark here: a frame of bright ones is negated."""

import numpy as np
from numba import njit


def window(radius: int) -> int:
    """The side of the local mean's window: 11 for the smallest animals."""
    return 2 * max(5, round(1.6 * radius)) + 1


def binary_patterns(frame: np.ndarray, sign: int, radius: int, rule: np.ndarray) -> np.ndarray:
    """Each pixel's code Σ 2ⁿ [neighbour n − pixel ≥ T] in ``sign * frame``, whose edges repeat.

    The eight neighbours go round a circle; radius 1 gives the 3×3 ones. ``rule`` is (μ_L, μ_H, T_L, T_H): T
    goes from T_L to T_H as the local mean goes from μ_L to μ_H.
    """
    margin = window(radius) // 2
    image = np.pad(frame, margin, mode="edge").astype(np.float32, order="C")
    if sign < 0:
        np.negative(image, out=image)
    return _patterns(image, margin, radius, round(radius / 2**0.5), np.asarray(rule, np.float32))


@njit(cache=True, nogil=True)
def _patterns(image: np.ndarray, margin: int, far: int, near: int, rule: np.ndarray) -> np.ndarray:
    # Every inner loop runs along a row without a branch, so that the compiler vectorises it.
    side = 2 * margin + 1
    height, width = image.shape[0] - 2 * margin, image.shape[1] - 2 * margin
    codes, sums = np.empty((height, width), np.uint8), np.empty(width, np.float32)
    exact, columns = np.zeros(image.shape[1]), np.empty(image.shape[1], np.float32)
    low, high, base = np.float32(rule[0] * side**2), np.float32(rule[1] * side**2), rule[2]
    slope = np.float32((rule[3] - base) / (high - low) if high > low else 0)
    for y in range(-2 * margin, height):
        entering, leaving, kept = image[y + 2 * margin], image[max(y, 0)], y >= 0
        for x in range(len(exact)):
            total = exact[x] + entering[x]
            columns[x], exact[x] = total, total - leaving[x] * kept
        if y < 0:
            continue
        for x in range(width):
            sums[x] = columns[x]
        for k in range(1, side, 2):
            first, second = columns[k:], columns[k + 1 :]
            for x in range(width):
                sums[x] += first[x] + second[x]
        v, out = y + margin, codes[y]
        centre, east, west = image[v, margin:], image[v, margin + far :], image[v, margin - far :]
        south, north = image[v + far, margin:], image[v - far, margin:]
        south_east, south_west = image[v + near, margin + near :], image[v + near, margin - near :]
        north_east, north_west = image[v - near, margin + near :], image[v - near, margin - near :]
        for x in range(width):
            sums[x] = centre[x] + base + slope * (min(max(sums[x], low), high) - low)
        for x in range(width):
            bar = sums[x]
            out[x] = (
                (east[x] >= bar)
                | (south_east[x] >= bar) << 1
                | (south[x] >= bar) << 2
                | (south_west[x] >= bar) << 3
                | (west[x] >= bar) << 4
                | (north_west[x] >= bar) << 5
                | (north[x] >= bar) << 6
                | (north_east[x] >= bar) << 7
            )
    return codes


def blobs_of(codes: np.ndarray, accepted: np.ndarray, inside: np.ndarray | None = None) -> np.ndarray:
    """The (y, x, area) of each 8-connected group of pixels whose code is ``accepted``. Code 0 never is."""
    return _flood(codes if inside is None else codes * inside, accepted & (np.arange(256) > 0))


@njit(cache=True, nogil=True)
def _flood(codes: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    (height, width), flat, count = codes.shape, codes.ravel(), 0
    waiting, pixels = np.zeros(flat.size, np.bool_), np.empty(flat.size, np.int32)
    for pixel in range(flat.size):
        if accepted[flat[pixel]]:
            pixels[count], waiting[pixel] = pixel, True
            count += 1
    pixels, stack = pixels[:count], np.empty(count, np.int32)
    blobs, count = np.zeros((len(pixels), 3)), 0
    for seed in pixels:
        if not waiting[seed]:
            continue
        stack[0], waiting[seed], depth = seed, False, 1
        ys = xs = area = 0
        while depth:
            depth -= 1
            y, x = divmod(stack[depth], width)
            ys, xs, area = ys + y, xs + x, area + 1
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for u in range(max(x - 1, 0), min(x + 2, width)):
                    if waiting[v * width + u]:
                        stack[depth], waiting[v * width + u] = v * width + u, False
                        depth += 1
        blobs[count, 0], blobs[count, 1], blobs[count, 2] = ys / area, xs / area, area
        count += 1
    return blobs[:count]
