import os

import pytest

from projects import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(autouse=True)
def outside_actions(monkeypatch):
    """No test may find a real token, server or job summary in the environment."""
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
