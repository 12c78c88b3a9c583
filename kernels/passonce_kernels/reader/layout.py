"""The ruled lines and the blots of an image of ink, and the lines of writing that blots may form.

A box is (top, left, bottom, right), and leaves out the last two.
"""

import numpy as np

from passonce_kernels.arrays import Flags, Ints
from passonce_kernels.compiler.jit import kernel, step

THIN = 16  # a rule is this many times as long as it is thick
SPECK = 4  # pixels; a smaller blot is passed over
SMALL = 0.4  # of a neighbour's height. Such a blot is a mark or a broken stroke.


@kernel
def runs(inked: Flags) -> Ints:
    """For each pixel, the length of the run of ink that it lies in, along its row."""
    lengths = np.zeros(inked.shape, np.int64)
    for y in range(inked.shape[0]):
        start = 0
        for x in range(inked.shape[1] + 1):
            if x == inked.shape[1] or not inked[y, x]:
                for inside in range(start, x):
                    lengths[y, inside] = x - start
                start = x + 1
    return lengths


@kernel
def rules(wide: Ints, tall: Ints, shortest: int) -> Flags:
    """Long, thin, level lines, and the uprights that join two. `tall` is transposed. Crossing strokes are spared."""
    ruled = np.zeros(wide.shape, np.bool_)
    for x in range(wide.shape[1]):
        top = 0
        while top < wide.shape[0]:
            height = tall[x, top]
            upright = height > 0 and min(wide[top, x], wide[top + height - 1, x]) >= shortest
            for y in range(top, top + height):
                level = wide[y, x] >= shortest
                ruled[y, x] = level and wide[y, x] >= THIN * height or upright and (level or 5 * wide[y, x] <= height)
            top += max(height, 1)
    return ruled


@step
def extend(box: Ints, top: int, left: int, bottom: int, right: int) -> None:
    box[0], box[1], box[2], box[3] = min(box[0], top), min(box[1], left), max(box[2], bottom), max(box[3], right)


@kernel
def blots(inked: Flags) -> Ints:
    """The box of each connected piece of ink. It clears `inked`."""
    height, width = inked.shape
    boxes, queue, count = np.empty((inked.size // SPECK + 1, 4), np.int64), np.empty(inked.size, np.int64), 0
    for seed in range(inked.size):
        if not inked.flat[seed]:
            continue
        box, done, size = boxes[count], 0, 1
        box[0], box[1], box[2], box[3], queue[0], inked.flat[seed] = height, width, 0, 0, seed, False
        while done < size:
            y, x = divmod(queue[done], width)
            extend(box, y, x, y + 1, x + 1)
            done += 1
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for u in range(max(x - 1, 0), min(x + 2, width)):
                    if inked[v, u]:
                        inked[v, u], queue[size], size = False, v * width + u, size + 1
        count += size >= SPECK
    return boxes[:count].copy()


@step
def are_neighbours(a: Ints, b: Ints, reach: float) -> bool:
    """Whether b, which is no taller, belongs to a's line. What a frame holds does not belong with the frame."""
    tall, short = a[2] - a[0], b[2] - b[0]
    overlap, gap = min(a[2], b[2]) - max(a[0], b[0]), max(a[1], b[1]) - min(a[3], b[3])
    if a[0] < b[0] and a[1] < b[1] and b[2] < a[2] and b[3] < a[3] and a[3] - a[1] > 1.5 * tall:
        return False
    if short < SMALL * tall:
        return overlap >= -0.1 * tall and gap <= 0.4 * tall
    return overlap >= 0.5 * short and gap <= reach * tall


@kernel
def lines(boxes: Ints, reach: float) -> Ints:
    """The boxes of the groups that blots form, across gaps of up to `reach` heights. Blots come tallest first."""
    groups, merged = np.arange(len(boxes)), boxes.copy()
    for i in range(len(boxes)):
        for j in range(i + 1, len(boxes)):
            kept, gone = groups[i], groups[j]
            if kept != gone and are_neighbours(boxes[i], boxes[j], reach):
                extend(merged[kept], merged[gone, 0], merged[gone, 1], merged[gone, 2], merged[gone, 3])
                merged[gone, 2] = merged[gone, 0]  # which leaves it no height
                for k in range(len(boxes)):
                    groups[k] = kept if groups[k] == gone else groups[k]
    return merged
