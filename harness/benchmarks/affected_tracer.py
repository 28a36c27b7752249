"""A pytest plug-in that lists the functions each test enters, with `sys.settrace`.

It shares no code and no mechanism with benchduet's recorder, so it can check that one.
"""

import json
import os
import sys
import threading
from inspect import CO_OPTIMIZED
from pathlib import Path

import pytest

entered = {}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    codes = {}

    def note(frame, event, argument):
        codes[id(frame.f_code)] = frame.f_code

    threading.settrace(note)
    sys.settrace(note)
    yield
    sys.settrace(None)
    threading.settrace(None)
    root = os.environ["TRACED_ROOT"] + os.sep
    entered[item.nodeid] = [
        (code.co_filename.removeprefix(root), code.co_firstlineno)
        for code in list(codes.values())
        if code.co_filename.startswith(root)
        and code.co_flags & CO_OPTIMIZED
        and not code.co_name.startswith("<")
    ]


def pytest_sessionfinish():
    Path(os.environ["TRACED_OUTPUT"]).write_text(json.dumps(entered))
