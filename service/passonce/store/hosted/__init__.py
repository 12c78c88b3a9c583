"""A model as a server holds it, and what each event does to it."""
