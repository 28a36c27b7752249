"""Runs the project's unit tests, and counts the time inside the edited functions."""
