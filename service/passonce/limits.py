"""The stated limits. docs/operations.md lists them for users."""

BODY_BYTES = 64 * 2**20  # by default; also the longest example in a file
BATCH_BYTES = 2**29  # what one body may take once read, at 16 bytes a feature
UNPACKED_BYTES = 2**28  # what a body of Parquet or a workbook may unpack to: 8 bytes a value, and its text
TABLE_COLUMNS = 100_000
NESTING = 32
ROW_FEATURES = 2**20
NAME_BYTES = 128  # of a feature's name, as kept for display; its identity is a hash of all of it
LABEL_CHARS = 256
ID_CHARS = 256  # also of an idempotency key
CLASSES = 1000
CANDIDATES = 10_000  # in one decision
CROSSES = 2**25  # likewise: its context's features times those of all its candidates
QUANTILES = 100  # in one prediction
TAGS = 256
SENTENCE_TOKENS = 10_000
SENTENCE_BYTES = 2**23
TOKEN_COLUMNS = 64
PATTERN_STATES = 256  # of the automaton of a reader's pattern
CHARACTERS = 256  # that a reader's pattern allows
IMAGE_PIXELS = 2**26  # in one image; a file that states more is refused before it is decoded
KEPT_PIXELS = 2**16  # of an image to classify; a larger one is reduced by a whole factor as it is read
READ_PIXELS = 2**20  # likewise, of an image for a reader
IMAGE_FILE_BYTES = 2**28  # of one image's file, on the command line
LISTED_PIXELS = 2**22  # numbers in one image that is sent as pixel rows
DECODED_BYTES = 2**31  # that the images of one body may decode to, before they are reduced
FEATURES = 2**20  # the default `max_features`
MOST_FEATURES = 2**26
WEIGHTS = 2**25  # features x classes, past which a model's new features share slots
STATE_BYTES = 2**31  # what a spec may ask a learner to hold

# Of a server
MODELS = 20_000
SNAPSHOT_BYTES = 2**30  # an upload
ROW_GROWTH_BYTES = 2**29  # that a request may add to a model, for each of its rows
UPLOAD_BYTES = 2**31  # a file that is sent in parts, to start a model from
UPLOADS = 8  # such files that are kept at once
QUEUED_BODIES = 4  # all requests under way may hold this many times the largest body
IDEMPOTENCY_KEYS = 200_000  # the latest are remembered, for each model
PENDING_BYTES = 2**29  # of predictions that wait for labels, for each model
BACKLOG_BYTES = 64 * 2**20  # by which a challenger may fall behind
JOURNAL_BYTES = 128 * 10**6  # for each model
HISTORY_BYTES = 256 * 10**6  # for each model
DEAD_LETTERS = 100_000
