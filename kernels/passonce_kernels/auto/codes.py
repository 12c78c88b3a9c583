"""Whole numbers as categories: each value of a field has an effect u on top of the filter's margin.

A value keeps the curvature a and the pull b of its examples' loss, so u = b / (a + 1 / prior) for any prior variance.
Each field takes the prior that has predicted best, or none: so an id is learned as a category, and an age as a number.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import NUMBER, Bytes, Floats, Ints, Rows
from passonce_kernels.auto.filter.encoding import CODES, SCALED, Layout
from passonce_kernels.auto.links import OUTLIER, clip, moderation, residual, spread_of, squash
from passonce_kernels.compiler.jit import step
from passonce_kernels.data.keyed_sums import NOW, Sums, find, touch
from passonce_kernels.structured import Records, record

MOST_FIELDS = 32
FIELD_BITS = np.uint64(63)  # of a key; a whole number below 2^46 leaves them 0
PRECISIONS = (100.0, 25.0, 6.0, 1.5, 0.4, 0.1, 0.005)  # 1 / prior; in a regression, the prior is in units of the noise
MOST_CURVATURE = 2.0**16  # past it an entry is halved, while float32 can still add to it

FIELD = record(
    column=np.int64,
    highest=np.float64,  # a new highest value gets no entry, so that a counter takes no room
)


class Effects(NamedTuple):
    sums: Sums  # a and b of each output
    fields: Records  # FIELD; number 0 is blank, and its column counts the others
    precisions: Floats  # (versions, fields); 0 for no effects
    savings: Floats  # (fields, PRECISIONS)
    field_of: Bytes  # by column
    found: Ints  # scratch, (2, fields): the fields and the entries of a row
    scratch: Floats  # (2, outputs)


@step
def key_of(field: int, value: float) -> np.uint64:
    return np.uint64(np.float64(value).view(np.int64) ^ field)


@step
def is_uncoded(layout: Layout, column: int, x: float) -> bool:
    """Whether the filter takes this value for a number, and nothing else. 1 and -1 are flags."""
    own = layout.columns[column]
    return own.role == SCALED and abs(x) > 1 and not (0 < x <= CODES and layout.numbers[own.index].codes)


@step
def look_up(effects: Effects, layout: Layout, rows: Rows, i: int, epoch: int, admitting: bool) -> int:
    """Fill `found`, and return its length. A field is admitted at its first value that the filter has no code for."""
    fields, count = effects.fields, 0
    for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
        x, column = rows.values[k], np.uint32(rows.columns[k])
        if x != np.floor(x) or x == 0 or rows.kinds[column] > NUMBER:
            continue
        field = np.int64(effects.field_of[column])
        if admitting and field == 0 and fields[0].column < MOST_FIELDS and is_uncoded(layout, column, x):
            field = fields[0].column + 1
            fields[0].column, effects.field_of[column] = field, field
            fields[field].column, fields[field].highest = column, -1e300
        if field and epoch >= 0 and x > fields[field].highest:
            fields[field].highest = x
        elif field:
            key = key_of(field, x)
            entry = touch(effects.sums, key, epoch) if epoch >= 0 else find(effects.sums, key)
            effects.found[0, count], effects.found[1, count] = field, entry
            count += entry > 0
    return count


@step
def add_effects(effects: Effects, count: int, version: int, out: Floats) -> None:
    for n in range(count):
        precision = effects.precisions[version, effects.found[0, n]]
        sums = effects.sums.values[effects.found[1, n], version]
        for c in range(out.size if precision else 0):
            out[c] += sums[2 * c + 1] / (sums[2 * c] + precision)


@step
def predict_effects(effects: Effects, layout: Layout, rows: Rows, out: Floats) -> None:
    for i in range(out.shape[0]):
        add_effects(effects, look_up(effects, layout, rows, i, -1, False), NOW, out[i])


@step
def update(effects: Effects, count: int, version: int, c: int, r: float, h: float, weight: float, nats: float) -> None:
    """Learn output c's residual r and curvature h. To each field, the others' doubts are noise."""
    values, doubt = effects.sums.values, 0.0
    for n in range(count):
        precision = effects.precisions[NOW, effects.found[0, n]]
        if precision:
            doubt += 1 / (values[effects.found[1, n], NOW, 2 * c] + precision)
    for n in range(count):
        field, entry = effects.found[0, n], effects.found[1, n]
        precision, now, then = effects.precisions[NOW, field], values[entry, NOW], values[entry, version]
        variance = 1 / (now[2 * c] + precision) if precision else 0.0
        pull = r + h * now[2 * c + 1] * variance  # the residual, were this effect left out
        for q in range(len(PRECISIONS)):
            u = then[2 * c + 1] / (then[2 * c] + PRECISIONS[q])
            effects.savings[field, q] += nats * u * (pull - h * u / 2)
        share = weight / (1 + weight * h * max(doubt - variance, 0.0))
        kept = 0.5 if now[2 * c] > MOST_CURVATURE else 1.0
        now[2 * c], now[2 * c + 1] = kept * now[2 * c] + share * h, clip(kept * now[2 * c + 1] + share * pull, 1e30)


@step
def learn_effects(
    effects: Effects,
    layout: Layout,
    rows: Rows,
    labels: Records,
    margins: Floats,
    beliefs: Records,
    epoch: int,
    version: int,
    regression: bool,
    admitting: bool,
    out: Floats,
) -> None:
    """Add to `out` each row's effects as of `version`, and then learn the row. `margins` are the filter's."""
    m, p = effects.scratch[0], effects.scratch[1]
    for i in range(labels.size):
        count, label = look_up(effects, layout, rows, i, epoch, admitting), labels[i]
        add_effects(effects, count, version, out[i])
        if count == 0 or label.wild:
            continue
        for c in range(m.size):
            m[c] = margins[i, c] * (1.0 if regression else moderation(beliefs[i].variance, m.size))
        add_effects(effects, count, NOW, m)
        if regression:
            spread = spread_of(beliefs[i])
            r = clip(label.y - m[0], OUTLIER * (spread * (1 + label.ties)) ** 0.5)
            update(effects, count, version, 0, r, 1.0, label.weight, label.importance / spread)
        else:
            squash(m, 1.0, p)
            for c in range(m.size):
                r, h = residual(p, c, label.y), p[c] * (1 - p[c])
                update(effects, count, version, c, r, max(h, abs(r) / 8), label.weight, label.importance)
