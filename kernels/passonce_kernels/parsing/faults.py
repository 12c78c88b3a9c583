"""Why a row is refused. The service has the words for each."""

# Any format:
TOO_MANY, TOO_LONG, NOT_UTF8, INFINITE, INFINITE_SUM, BAD_WEIGHT = range(1, 7)
# JSON's syntax:
TOO_DEEP, CUT_OFF, NO_VALUE, NO_NAME, NO_COLON, NO_COMMA, BAD_ESCAPE, RAW_CONTROL, OPEN_ARRAY = range(10, 19)
# A JSON example:
NO_OBJECT, UNKNOWN_KEY, REPEATED_KEY, NO_X, BAD_LABEL, BAD_ID, BAD_LIST = range(20, 27)
# LIBSVM and Vowpal Wabbit:
TEXT_LABEL, NO_PAIR, NO_BAR, LABEL_AT_BAR, BAD_HEAD, HAS_BASE, BAD_SCALE, BAD_FEATURE = range(30, 38)
# A cell or a string:
MISSING_LABEL, BAD_SPELLING = range(40, 42)
