"""The rules of docs/code.md that `lint-imports` cannot check."""

import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_folder_holds_over_twenty_files():
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    assert max(Counter(Path(name).parent for name in tracked).values()) <= 20
