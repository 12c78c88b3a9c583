"""Pairs for one class of many: they learn what a softmax of other margins leaves."""

from passonce_kernels.arrays import Floats, Rows
from passonce_kernels.auto.links import class_gains, moderation, squash
from passonce_kernels.compiler.jit import routine
from passonce_kernels.pairs.table import RIVAL, Table, has_room, learn_row, score_row
from passonce_kernels.structured import Records


@routine
def run_classes(
    table: Table, rows: Rows, labels: Records, offsets: Floats, p: Floats, out: Floats, counting: bool, start: int
) -> int:
    """Write each row's margins and evidence to `out`, and then learn its label, if there are labels.

    Returns the first row that the table has no room for, or else the number of rows. `p` is scratch.
    """
    for i in range(start, out.shape[1]):
        score_row(table, rows, i)
        for c in range(p.size):
            output = table.outputs[c]
            out[0, i, c], out[1, i, c] = moderation(output.variance, 1) * output.margin, output.evidence
            p[c] = offsets[i, c] + out[0, i, c]
        if labels.size:
            squash(p, 1.0, p)
            y, weight, joining = int(labels[i].y), labels[i].weight, 0
            for c in range(p.size):
                output = table.outputs[c]
                k = moderation(output.variance, 1)
                output.step, output.narrowing = class_gains((c == y) - p[c], p[c], k, output.variance, 1.0, weight)
                table.joining[joining] = c
                joining += c == y or p[c] > RIVAL
            table.outputs[y].count = weight * counting
            if not has_room(table, rows, i, joining):
                return i
            learn_row(table, rows, i, joining, weight * counting)
    return out.shape[1]
