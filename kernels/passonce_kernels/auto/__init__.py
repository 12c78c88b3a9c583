"""The members of `auto`, other than the trees, and their blend."""
