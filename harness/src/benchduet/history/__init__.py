"""The store of past runs, and what changed in it."""
