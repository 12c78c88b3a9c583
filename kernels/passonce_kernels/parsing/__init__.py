"""Text to features. `json_examples`, `libsvm` and `vw` each have one kernel, which fills a `parser`."""
