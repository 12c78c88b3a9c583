"""A dictionary's keys, and what they come to once the length of its signals is known."""

from typing import Annotated

import msgspec
from msgspec import Meta

from passonce.errors import BadInput, shown
from passonce.learners.dictionary.signals import LONGEST
from passonce.penalties.spec import PenaltyKey, PenaltySpec, Strength
from passonce.spec import Spec
from passonce_kernels.penalties import PenaltyArrays

MOST_ATOMS = 1024
MOST_ENTRIES = 2**22  # atoms × length
PATCH_RIDGE = 0.01  # on the codes of patches, which may overlap almost wholly

Side = Annotated[int, Meta(ge=1, le=LONGEST)]


class DictionarySpec(Spec, frozen=True, kw_only=True):
    # By default twice the signal's length, up to 256. At most 1,024, and atoms × length at most 2²².
    atoms: Annotated[int, Meta(ge=1, le=MOST_ATOMS)] | None = None
    # λ. More gives sparser codes. By default 0.1·√length, up to 1.2.
    l1: Strength | None = None
    # Another [penalty](../learners/penalties.md) on the codes.
    penalty: PenaltyKey | None = None
    # The number of signals after which one counts half. By default the model settles.
    half_life: Annotated[float, Meta(ge=1, le=1e15)] | None = None
    # `[rows, columns]`, if a signal is an image, row by row.
    grid: tuple[Side, Side] | None = None
    # With `grid`: the largest share of the cells that one atom covers. There are then 2 / `patch` atoms by default.
    patch: Annotated[float, Meta(gt=0, le=1)] | None = None


def atom_count(spec: DictionarySpec, length: int) -> int:
    """The number of atoms for signals of this length. Raises `BadInput` if the spec does not allow that length."""
    if spec.grid and length != spec.grid[0] * spec.grid[1]:
        raise BadInput(f"this signal has length {length:,}, and the grid has {spec.grid[0]} x {spec.grid[1]} cells")
    if length > LONGEST:
        raise BadInput(f"a signal has at most {LONGEST:,} entries, not {length:,}")
    usual = min(round(2 / max(spec.patch, 0.01)), length) if spec.patch else min(2 * length, 256)
    count = spec.atoms or min(usual, MOST_ENTRIES // length)
    if count * length > MOST_ENTRIES:
        raise BadInput(f"signals of length {length:,} allow at most {MOST_ENTRIES // length:,} atoms, not {count:,}")
    return count


def require_groups(spec: DictionarySpec) -> None:
    penalty = PenaltySpec.of(spec.penalty or "l1")
    if penalty.kind == "group" and not penalty.groups:
        raise BadInput('a group penalty needs groups of atoms, such as {"kind": "group", "groups": [[0, 1], [2, 3]]}')
    if penalty.groups and not spec.atoms:
        raise BadInput("a penalty with groups needs the number of atoms: add the key atoms")
    for group in penalty.named:
        if strangers := [atom for atom in group if atom not in range(spec.atoms or 0)]:
            raise BadInput(
                f"groups hold the numbers of atoms, from 0 and below {spec.atoms}, not {shown(strangers[0])}"
            )


def code_penalty(spec: DictionarySpec, count: int, length: int) -> PenaltyArrays:
    """`l1` is the strength of a penalty that has none, and otherwise a term beside it."""
    chosen = PenaltySpec.of(spec.penalty or "l1")
    # A standardised signal has length about √length. Shrink its code by a tenth, or by 1.2 deviations if that is less.
    usual = 0.0 if spec.patch and not spec.penalty else min(0.1 * length**0.5, 1.2)
    if not chosen.groups and chosen.kind in ("tree", "total_variation"):
        groups = _binary_tree(count) if chosen.kind == "tree" else [list(range(count))]
        chosen = msgspec.structs.replace(chosen, groups=groups)
    arrays = chosen.build({k: [k] for k in range(count)}, usual if spec.l1 is None else spec.l1).arrays(count)
    beside = 0.0 if chosen.strength is None else spec.l1 or 0.0
    return arrays._replace(l1=arrays.l1 + beside, l2=arrays.l2 + PATCH_RIDGE * bool(spec.patch))


def _binary_tree(count: int) -> list[list[int]]:
    """Each atom with its descendants, where the children of k are 2k + 1 and 2k + 2."""
    groups = [[k] for k in range(count)]
    for k in range(count - 1, 0, -1):
        groups[(k - 1) // 2] += groups[k]
    return groups
