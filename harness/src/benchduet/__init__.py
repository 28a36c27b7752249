"""Paired benchmark runs for pytest-benchmark suites."""

__version__ = "0.1.0"
