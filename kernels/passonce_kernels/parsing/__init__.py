"""Text and columns to features. `json`, `table`, `lines.libsvm` and `lines.vw` each fill a parser's `state`."""
