import subprocess
import sys

AS_ON_WINDOWS = """
import sys
import pytest
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "termios"]))
from benchduet.worker.kinds import KINDS
print(*(kind.NAME for kind in KINDS))
"""


def test_the_kinds_of_suite_import_without_the_modules_that_windows_lacks():
    assert "asv" in subprocess.check_output([sys.executable, "-c", AS_ON_WINDOWS], text=True)
