"""Gives a report's findings their recent past."""

from pathlib import Path

from benchduet.model import Report


def add_trends(report: Report, store: Path) -> Report:
    return report
