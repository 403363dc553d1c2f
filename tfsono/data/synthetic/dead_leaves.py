"""Pictures with the statistics of photographs, to teach the models what to turn away."""

import cv2
import numpy as np


def dead_leaves(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """uint8 `size`: shaded discs, rings and bars of all sizes that hide one another (Lee et al., 2001)."""
    picture, extent = np.full(size, rng.integers(256) * (rng.random() < 0.7), np.uint8), np.array(size[::-1])
    radii = np.minimum(min(size) * 0.02 / rng.random(rng.integers(2, 120)), min(size) / 2)
    leaves = [(rng.random(2) * extent, radius, rng.uniform(0.2, 1), rng.uniform(0, 180)) for radius in radii]
    if rng.random() < 0.6:  # a cup, a wheel or a face: ovals within ovals, in the middle
        centre, flatness, angle = rng.uniform(0.35, 0.65, 2) * extent, rng.uniform(0.6, 1), rng.normal(0, 30)
        rims = min(size) * rng.uniform(0.25, 0.6) * np.cumprod(rng.uniform(0.6, 0.97, rng.integers(1, 5)))
        at = rng.integers(len(leaves) // 2, len(leaves) + 1)
        leaves[at:at] = [(centre + rng.normal(0, 3, 2), rim, flatness, angle) for rim in rims]
    for centre, radius, flatness, angle in leaves:
        shape, level = (tuple(centre), (2 * radius, 2 * radius * flatness), angle), (int(rng.integers(256)),)
        if radius < min(size) / 6 and rng.random() < 0.3:
            cv2.fillConvexPoly(picture, cv2.boxPoints(shape).astype(np.int32), level)
        else:
            cv2.ellipse(picture, shape, level, -1 if rng.random() < 0.8 else int(rng.integers(1, 9)))
    shaded = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 2.5)).astype(np.float32)
    for cells in (3, 12, 48, 160):
        noise = rng.standard_normal((cells, cells), np.float32) * np.float32(rng.uniform(0, 0.5) ** 2)
        shaded *= 1 + cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)
    return np.clip(shaded, 0, 255).astype(np.uint8)
