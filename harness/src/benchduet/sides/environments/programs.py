"""Makes `python` and the project's scripts mean a side's own, for the commands that it runs."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from benchduet.config import parse_toml
from benchduet.errors import BenchduetError
from benchduet.worker.redirecting import SIDE

_ENTRY = re.compile(r"\s*([\w.]+)\s*:\s*([\w.]+)")


def write_programs(
    folder: Path,
    python: Path,
    manifest: bytes,
    installed: Iterable[Path],
    import_path: str,
    homes: Sequence[Path],
) -> None:
    """An installed script would do only while the project is installed, and its entry unchanged.

    `homes` are the side's tree and the checkout, if the project is installed. A program that is
    started with nothing but `PATH` would then run the installed code, so each restores the rest.
    """
    folder.mkdir()
    beside = python.with_name("python")
    programs = {}
    for script in installed:
        own = python.with_name(script.name)  # An overlay has its own copy of an installed script.
        programs[script.name] = [
            str(own if script.parent.name == "bin" and own.exists() else script)
        ]
    if homes or not (beside.exists() and beside.samefile(python)):
        programs["python"] = programs["python3"] = [str(python)]
    for name, entry in _scripts(manifest).items():
        if "/" not in name and (found := _ENTRY.match(entry)):
            module, function = found.groups()
            # As in an installed script, the current folder is not on the path.
            start = f"import sys; del sys.path[0]; sys.argv[0] = {name!r}"
            call = f"from importlib import import_module as i; sys.exit(i({module!r}).{function}())"
            programs[name] = [str(python), "-c", f"{start}; {call}"]
    side, path = shlex.quote(os.pathsep.join(map(str, homes))), shlex.quote(import_path)
    restore = f'export {SIDE}={side} PYTHONPATH={path}"${{PYTHONPATH:+:$PYTHONPATH}}"'
    start = f'#!/bin/sh\n[ -n "${SIDE}" ] || {restore}\n' if homes else "#!/bin/sh\n"
    for name, words in programs.items():
        (folder / name).write_text(f'{start}exec {shlex.join(words)} "$@"\n', encoding="utf-8")
        (folder / name).chmod(0o755)


def _scripts(manifest: bytes) -> dict[str, str]:
    with suppress(BenchduetError, AttributeError, TypeError):
        tables = parse_toml(manifest, "pyproject.toml")
        owners = tables.get("tool", {}).get("poetry", {}), tables.get("project", {})
        return {name: str(it) for own in owners for name, it in own.get("scripts", {}).items()}
    return {}
