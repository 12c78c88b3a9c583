"""A diagonal-plus-low-rank Hessian: U z goes in the block, and the residual z - U'U z in the tail."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.block import add_scaled
from passonce_kernels.auto.filter.design import DIRECTIONS, Design, put_in_block, put_in_tail
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Records


@step
def project(basis: Floats, transposed: Floats, position: int, given: Design, design: Design, scratch: Floats) -> None:
    """Fill `design` from `given`. U is (rank, d). It acts on the d slots after its own, which start at `position`."""
    rank, width = basis.shape
    first = DIRECTIONS + rank
    along, residual = scratch[:rank], scratch[rank:]
    for i in range(given.examples.size):
        source, example = given.examples[i], design.examples[i]
        example.block_start = example.block_stop = source.block_start + np.uint64(i * rank)
        example.tail_start = example.tail_stop = source.tail_start + np.uint64(i * width)
        for entry in given.block[source.block_start : source.block_stop]:
            put_in_block(design.block, example, entry.position, entry.z)
        for j in range(scratch.size):
            scratch[j] = 0.0
        tail: Records = given.tail[source.tail_start : source.tail_stop]
        for entry in tail:
            if first <= entry.slot < first + width:
                residual[entry.slot - first] = entry.z
                add_scaled(along, entry.z, transposed[entry.slot - first])
            else:
                put_in_tail(design.tail, example, entry.slot, entry.z)
        for r in range(rank):
            put_in_block(design.block, example, np.uint32(position + r), along[r])
            add_scaled(residual, -along[r], basis[r])
        for j in range(width):
            put_in_tail(design.tail, example, np.uint32(first + j), residual[j])
