"""A penalty on a linear model's weights, whose groups are given by field name."""

import dataclasses

from passonce.data.fields import Fields
from passonce.data.names import natural
from passonce.penalties.norms import Group, TotalVariation, Tree
from passonce.penalties.spec import GROUPED, Name, PenaltySpec
from passonce_kernels.arrays import KINDS, Bytes
from passonce_kernels.penalties import PenaltyArrays


class FieldPenalty:
    def __init__(self, spec: PenaltySpec) -> None:
        self.spec = spec
        self.listed = {str(name): name for group in spec.named for name in group}
        self.owners: list[Name] = []  # for each column from KINDS on, the name that it goes by

    def arrays(self, kinds: Bytes, fields: Fields, outputs: int, strength: float) -> PenaltyArrays:
        """The penalty on the (columns, outputs) weights laid flat. `strength` serves if the spec states none."""
        penalty = self.spec.build(self._columns(kinds, fields) if self.spec.kind in GROUPED else {}, strength)
        if outputs > 1 and isinstance(penalty, TotalVariation):  # a chain for each class
            chains = [[j * outputs + c for j in chain] for chain in penalty.groups or () for c in range(outputs)]
            penalty = dataclasses.replace(penalty, groups=chains)
        elif outputs > 1 and isinstance(penalty, Group | Tree):  # a field leaves all classes or none
            groups = [[j * outputs + c for j in group for c in range(outputs)] for group in penalty.groups]
            penalty = dataclasses.replace(penalty, groups=groups)
        return penalty.arrays(kinds.size * outputs)

    def _columns(self, kinds: Bytes, fields: Fields) -> dict[Name, list[int]]:
        for column in range(KINDS + len(self.owners), kinds.size):
            field = fields.of_column[column]
            self.owners.append(self._owner(fields.name(field) if field >= 0 else fields.vocabulary.name(column)))
        ordered = list(range(KINDS, kinds.size))
        if self.spec.kind == "total_variation":
            ordered.sort(key=lambda column: natural(fields.vocabulary.name(column)))
        columns: dict[Name, list[int]] = {}
        for column in ordered:
            columns.setdefault(self.owners[column - KINDS], []).append(column)
        return columns

    def _owner(self, field: str) -> Name:
        """The longest listed name that is this field or holds it; or else the field, or for a chain its list."""
        path = field
        while path:
            if path in self.listed:
                return self.listed[path]
            path = path.rpartition(".")[0]
        parent, _, last = field.rpartition(".")
        return parent if self.spec.kind == "total_variation" and last.isdecimal() else field
