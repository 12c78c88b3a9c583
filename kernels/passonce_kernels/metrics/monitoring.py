"""Watches a stream row by row, so that what is seen does not depend on where batches were cut."""

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import routine
from passonce_kernels.metrics.scores import LARGEST, clipped

# An order gauge. STEPS sums ½‖y - previous y‖² and SPREAD sums ‖y - mean y‖², so in a shuffled stream they are about
# equal (von Neumann's ratio). A class is a one-hot vector; CENTRE is then Σ count², and otherwise the mean.
COUNT, PREVIOUS, STEPS, SPREAD, CENTRE, RISES, FALLS = range(7)


@routine
def find_order(y: Floats, gauge: Floats, classes: Floats) -> bool:
    """Whether labels look sorted, stopping at the row where they first do. `classes` counts each, or is empty."""
    for i in range(y.size):
        label = clipped(y[i], LARGEST)
        change = label - gauge[PREVIOUS] if gauge[COUNT] else 0.0
        gauge[COUNT] += 1.0
        gauge[PREVIOUS] = label
        if classes.size:
            gauge[STEPS] += change != 0
            gauge[CENTRE] += 2.0 * classes[int(label)] + 1.0
            classes[int(label)] += 1.0
            gauge[SPREAD] = gauge[COUNT] - gauge[CENTRE] / gauge[COUNT]
            if 10.0 * (gauge[STEPS] + 2.0) < gauge[SPREAD]:
                return True
        else:
            before = label - gauge[CENTRE]
            gauge[STEPS] += change * change / 2.0
            gauge[CENTRE] += before / gauge[COUNT]
            gauge[SPREAD] += before * (label - gauge[CENTRE])
            gauge[RISES] += change > 0
            gauge[FALLS] += change < 0
            one_way = 50.0 * min(gauge[RISES], gauge[FALLS]) < gauge[RISES] + gauge[FALLS]  # unlike a time series
            if gauge[COUNT] >= 100 and one_way and 20.0 * gauge[STEPS] < gauge[SPREAD]:
                return True
    return False
