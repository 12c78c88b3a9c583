"""What moves an estimator's answers: its largest weights, where an answer starts from, and each field's importance."""

import numpy as np

from passonce.data.fields import Fields
from passonce.learners.base.protocol import Estimator, Weight
from passonce.state import Json
from passonce_kernels.arrays import KINDS, NUMBER, Floats

LARGEST = 1e308


def report_weights(estimator: Estimator, fields: Fields, labels: list[object], top: int) -> Json:
    width = fields.vocabulary.width
    table = estimator.coefficients(width)
    favoured = [{"class": label} for label in labels[-table.shape[1] :]] or [{}]
    sign = -1 if len(labels) == 1 else 1  # the one output is for a second class, which has yet to come
    factor, spreads = sign * estimator.coefficient_unit(), estimator.standard_units(width)[1]
    others = [*estimator.other_weights(width, top)]
    own = len(table)  # the columns that it has, which may be only the first
    table = np.vstack([table[KINDS:], *(other.values for other in others)])
    listed = []
    for at in _largest(np.abs(table).ravel(), top):
        row, output = divmod(at, table.shape[1])
        column, suffix, _ = Weight(row + KINDS, "", table[row]) if row + KINDS < own else others[row + KINDS - own]
        name = fields.vocabulary.name(column) + suffix
        unit = {"per": float(spreads[column] or 1)} if fields.vocabulary.kinds[column] <= NUMBER and not suffix else {}
        weight = min(max(factor * float(table[row, output]), -LARGEST), LARGEST)
        listed.append({"feature": name, "weight": weight} | unit | favoured[output])
    report: Json = {"weights": listed} | ({"classes": labels} if labels else {})
    if (base := estimator.base()) is not None:
        report["base"] = [{"weight": sign * weight} | of for weight, of in zip(base.tolist(), favoured)]
    if (variances := estimator.importances(width)) is not None:
        shares = np.bincount(fields.of_column[:width] + 1, variances)[1:] / (variances.sum() + 1e-300)
        report["importance"] = [{"field": fields.name(f), "share": float(shares[f])} for f in _largest(shares, top)]
    return report


def _largest(sizes: Floats, top: int) -> list[int]:
    largest = np.argpartition(-sizes, top)[:top] if top < sizes.size else np.arange(sizes.size)
    return sorted(largest[sizes[largest] > 0].tolist(), key=lambda at: (-sizes[at], at))
