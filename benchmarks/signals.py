"""Experiments with `dictionary`: atoms of a photograph, denoising, and novelty among sensors."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.ndimage import gaussian_filter

from benchmarks import report, sets
from passonce import Model

SIDE, NOISE = 8, 25
ALARM, SETTLED, READINGS = 3, 1000, 6000
FAULTS = {"a sensor sticks": slice(2500, 2600), "a sensor reads high": slice(3700, 3800), "surge": slice(5000, 5100)}


def draw_atoms(folder: Path) -> None:
    model = Model(learner="dictionary", atoms=256, l1=0.15)
    model.learn(sets.load("camera_patches", folder).train.x)
    atoms = np.array(model.weights()["atoms"])
    tiles = (atoms / np.abs(atoms).max(axis=1, keepdims=True)).reshape(8, 32, SIDE, SIDE)
    framed = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=1)
    with report.plot("atoms", figsize=(9, 2.35)) as panel:
        panel.imshow(np.hstack(np.hstack(framed)), "gray", interpolation="nearest")
        panel.axis("off")


def denoise(noisy: np.ndarray) -> np.ndarray:
    """Learn from the noisy patches themselves, then average the reconstructions that cover each pixel."""
    windows = sliding_window_view(noisy, (SIDE, SIDE))[::2, ::2]
    means = windows.mean(axis=(2, 3), keepdims=True)
    patches = (windows - means).reshape(*windows.shape[:2], -1)
    model = Model(learner="dictionary", l1=2 * NOISE)
    model.learn(np.random.default_rng(0).permutation(np.concatenate(patches)))
    rebuilt = np.array([[answer["y"] for answer in model.predict(row)] for row in patches])
    pixels = sliding_window_view(np.arange(noisy.size).reshape(noisy.shape), (SIDE, SIDE))[::2, ::2].ravel()
    totals = np.bincount(pixels, (rebuilt.reshape(windows.shape) + means).ravel())
    return (totals / np.bincount(pixels)).reshape(noisy.shape)


def psnr(image: np.ndarray, clean: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((image - clean) ** 2)))


def denoising(folder: Path) -> None:
    rows = []
    for name in ("coffee", "camera"):
        clean = np.asarray(Image.open(folder / "images" / f"{name}.png"), float)
        noisy = np.random.default_rng(0).normal(clean, NOISE)
        blurred = max((gaussian_filter(noisy, width / 10) for width in range(5, 25)), key=lambda x: psnr(x, clean))
        images = {"noisy": noisy, "best Gaussian blur": blurred, "dictionary": denoise(noisy)}
        rows.append((name, *(psnr(image, clean) for image in images.values())))
    report.table(f"PSNR in dB, under noise of deviation {NOISE}", ("photograph", *images), rows)
    with report.plot("denoising", 3, figsize=(9, 3.2)) as panels:
        for panel, (title, image) in zip(panels, images.items()):
            panel.imshow(image[60:316, 130:386], "gray", vmin=0, vmax=255)
            panel.set_title(f"{title}: {psnr(image, clean):.1f} dB")
            panel.axis("off")


def sensors() -> np.ndarray:
    """A made-up machine: eight noisy sensors, each in its own units, follow two loads that rise and fall."""
    random, time = np.random.default_rng(0), np.arange(READINGS)[:, None]
    loads = np.sin(time / [23, 37]) + 0.1 * random.standard_normal((READINGS, 2))
    sticks, high, surge = FAULTS.values()
    loads[surge] *= 3
    angles = np.arange(8) * np.pi / 8
    readings = random.normal(loads @ [np.cos(angles), np.sin(angles)], 0.05)
    readings[sticks, 0] = readings[sticks.start, 0]
    readings[high, 2] += 0.7
    return (readings + 5) * 10.0 ** np.arange(-3, 5)


def novelty() -> None:
    readings, model, scores = sensors(), Model(learner="dictionary"), np.zeros(READINGS)
    model.learn(readings[:SETTLED])
    for now in range(SETTLED, READINGS):
        scores[now] = model.predict(readings[now])["score"]
        if scores[now] < ALARM:
            model.learn(readings[now])
    low, high = np.quantile(readings[:SETTLED], [0, 1], axis=0)
    outside = ((readings < low) | (readings > high)).any(axis=1)
    normal = np.setdiff1d(np.arange(SETTLED, READINGS), np.r_[*FAULTS.values()])
    report.table(
        "% of readings that raise an alarm",
        ("readings", f"score ≥ {ALARM}", f"a sensor leaves its range of the first {SETTLED:,}"),
        (
            (name, f"{100 * np.mean(scores[rows] >= ALARM):.1f}", f"{100 * outside[rows].mean():.1f}")
            for name, rows in {"normal": normal, **FAULTS}.items()
        ),
    )
    with report.plot("novelty", 1, 2, figsize=(9, 3.8), sharex=True) as (above, below):
        standard = (readings - readings.mean(axis=0)) / readings.std(axis=0)
        above.plot(standard[:, [0, 2, 5]] + [0, 5, 10], linewidth=0.6)
        above.set(ylabel="three of the sensors", yticks=[])
        below.plot(scores, linewidth=0.6)
        below.axhline(ALARM, color=report.COLOURS[1], linewidth=1)
        below.set(xlabel="reading", ylabel="score", xlim=(SETTLED, READINGS))
        for name, rows in FAULTS.items():
            above.axvspan(rows.start, rows.stop, color="#dddddd")
            above.annotate(name, (rows.start + 50, 1.03), xycoords=("data", "axes fraction"), ha="center")


def main() -> None:
    folder = report.parser(__doc__, needs_data=True).parse_args().data
    draw_atoms(folder)
    denoising(folder)
    novelty()


if __name__ == "__main__":
    main()
