"""Fields with text where numbers or dates were meant. The vocabulary shows them, so learning does no work for this."""

import re

import numpy as np

from passonce.data.batch import Notice
from passonce.data.vocabulary import Vocabulary
from passonce.errors import shown
from passonce_kernels.arrays import CATEGORY, KINDS, NUMBER, Ints

NAMED = 5  # fields in one kind of warning
SAMPLED = 10  # the first categories of a field, which must all look alike
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY_AND_MONTH = rf"(\d\d?[-/. ]+(\d\d?|{MONTH})|{MONTH} \d\d?,?)"
DISGUISES = {
    "numbers": re.compile(r"-?(0|[1-9]\d*)\.\d+"),
    "ISO 8601 dates": re.compile(rf"({DAY_AND_MONTH}[-/. ]+\d{{4}}|\d{{1,4}}/\d\d?/\d\d?)\b.*"),
}


class MixedColumns:
    """Looks at each column once, and keeps only the first few of each field and kind."""

    def __init__(self) -> None:
        self.width = KINDS  # of the vocabulary when `found` was worked out
        self.columns, self.fields = np.zeros(0, np.int64), np.zeros(0, np.int64)  # in order of field, then kind
        self.found: list[Notice] = []

    def notices(self, vocabulary: Vocabulary) -> list[Notice]:
        if self.width < vocabulary.width:
            columns = np.concatenate([self.columns, np.arange(self.width, vocabulary.width)])
            fields, kinds = np.concatenate([self.fields, vocabulary.fields(self.width)]), vocabulary.kinds[columns]
            order = np.lexsort((kinds, fields))
            columns, fields, kinds = columns[order], fields[order], kinds[order]
            kept = fields >= 0
            kept[SAMPLED:] &= (fields[SAMPLED:] != fields[:-SAMPLED]) | (kinds[SAMPLED:] != kinds[:-SAMPLED])
            self.width, self.columns, self.fields = vocabulary.width, columns[kept], fields[kept]
            self.found = [
                notice for find in (_mixed, _disguised) for notice in find(vocabulary, self.columns, self.fields)
            ]
        return self.found


def _mixed(vocabulary: Vocabulary, columns: Ints, fields: Ints) -> list[Notice]:
    numeric, notices = vocabulary.kinds[columns] <= NUMBER, []
    follows_a_number = numeric[:-1] & ~numeric[1:] & (fields[:-1] == fields[1:])
    for column in np.sort(columns[1:][follows_a_number])[:NAMED].tolist():
        field = vocabulary.field_name(column)
        text = vocabulary.name(column)[len(field) + 1 :]
        found = f"the column {shown(field)} holds both numbers and text, such as {shown(text)}, which are learned apart"
        notices.append(Notice("mixed_column", f"{found}: correct the text, or if all are codes, name it in category="))
    return notices


def _disguised(vocabulary: Vocabulary, columns: Ints, fields: Ints) -> list[Notice]:
    """In JSON and in frames, "1.5" and "31/03/2024" are strings, so each is a category of its own."""
    categories = vocabulary.kinds[columns] == CATEGORY
    _, starts, counts = np.unique(fields[categories], return_index=True, return_counts=True)
    columns, notices = columns[categories], []
    for start in starts[counts >= SAMPLED].tolist():
        field = vocabulary.field_name(columns[start])
        texts = [vocabulary.name(column)[len(field) + 1 :] for column in columns[start : start + SAMPLED]]
        for meant, disguise in DISGUISES.items():
            if all(map(disguise.fullmatch, texts)):
                found = f"the column {shown(field)} holds strings such as {shown(texts[0])}, each learned as a category"
                notices.append(Notice("string_column", f"{found}: unless they are codes, send them as {meant}"))
    return notices[:NAMED]
