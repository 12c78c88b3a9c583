"""Starting a model from a file: it is sent in parts, looked at, and then learned as `passonce train` would."""
