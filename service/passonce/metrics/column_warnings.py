"""Fields that hold both numbers and text. The vocabulary shows them, so learning does no work for this."""

import numpy as np

from passonce.data.batch import Notice
from passonce.data.fields import is_whole
from passonce.data.vocabulary import Vocabulary
from passonce.errors import shown
from passonce_kernels.arrays import CATEGORIES, CATEGORY, NUMBERS, TEXT

NAMED = 5  # fields in one kind of warning


def mixed_columns(vocabulary: Vocabulary) -> list[Notice]:
    holds, notices = vocabulary.tables.fields["holds"][: vocabulary.count], []
    for field in np.flatnonzero((holds & 1 << NUMBERS > 0) & (holds & (1 << CATEGORIES | 1 << TEXT) > 0))[
        :NAMED
    ].tolist():
        name, owned = vocabulary.field_name(field), vocabulary.tables.owners[: vocabulary.width] == field
        texts = (
            vocabulary.name(int(column))[len(name) + 1 :]
            for column in np.flatnonzero(owned & (vocabulary.kinds >= CATEGORY))
        )
        text = next((text for text in texts if not is_whole(text)), "")
        found = f"the column {shown(name)} holds both numbers and text, such as {shown(text)}, which are learned apart"
        notices.append(Notice("mixed_column", f"{found}: correct the text, or if all are codes, name it in category="))
    return notices
