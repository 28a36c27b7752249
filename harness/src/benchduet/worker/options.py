"""Switches off what a project's `addopts` may ask for that would spoil or stop a measurement."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator

import pytest

# These plug-ins stay loaded, so that their options still parse and their fixtures still exist.
_OPTIONS: dict[str, object] = {
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "looponfail": False,
    "tx": [],
    "forked": False,
    "reruns": 0,
    "maxfail": 0,
    "usepdb": False,
    "trace": False,
    "lf": False,
    "stepwise": False,
    "benchmark_skip": False,
    "benchmark_disable": False,
    "benchmark_json": None,
    "benchmark_save": None,
    "benchmark_autosave": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_cprofile": None,
    "benchmark_histogram": [],
    # Formatting a traceback reads and parses every file in it.
    "tbstyle": "native",
}
# Suites read these to learn whether their benchmarks are wanted.
_BENCHMARKS_WANTED = ("benchmark_only", "benchmark_enable")
_UNPLUGGED = ("timeout", "randomly", "random_order")
_THEIR_MARKERS = ("timeout", "random_order")
_NO_PLUGINS = "PYTEST_DISABLE_PLUGIN_AUTOLOAD"


class PlainOptions:
    def __init__(self, tests: bool, *, benchmarks: bool) -> None:
        """Without tests, pytest is only a host, and other plug-ins would only be in the way."""
        self._tests, self._benchmarks = tests, benchmarks
        self._unplugged = not tests and _NO_PLUGINS not in os.environ
        if self._unplugged:
            os.environ[_NO_PLUGINS] = "1"
        if tests and benchmarks:
            sys.argv += ["--benchmark-only", "--codspeed"]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser, args: list[str]
    ) -> Generator[None, None, None]:
        if self._unplugged:
            del os.environ[_NO_PLUGINS]
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts tracing here.
        theirs = [] if self._tests else parser.parse_known_and_unknown_args(args)[1]
        args[:] = [it for it in args if not it.startswith("--codspeed") and it not in theirs]
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        for name, value in (_OPTIONS | dict.fromkeys(_BENCHMARKS_WANTED, self._benchmarks)).items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        # Its plug-in is off, so `getoption` looks for whichever spelling it is given.
        vars(config.option).update(dict.fromkeys(("codspeed", "--codspeed"), self._benchmarks))
        for name in _UNPLUGGED:
            if config.pluginmanager.has_plugin(name):
                config.pluginmanager.unregister(name=name)
        for name in _THEIR_MARKERS:
            config.addinivalue_line("markers", f"{name}: has no effect under benchduet")
        yield
