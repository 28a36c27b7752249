"""An interpreter, and what is installed for it."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchduet.errors import BenchduetError
from benchduet.sides.cache import digest
from benchduet.sides.processes import tail

# Runs in the interpreter asked about, which may be older than ours and lacks our libraries.
_DESCRIBE = """
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import csv, importlib.metadata, json, platform, site, sysconfig
from urllib.parse import unquote, urlsplit
found = []
for dist in importlib.metadata.distributions():
    head = (dist.read_text("METADATA") or dist.read_text("PKG-INFO") or "").split("\\n\\n")[0]
    lines = [line.split(": ", 1) for line in head.splitlines() if ": " in line]
    fields = dict(lines[::-1])
    if "Name" in fields:
        url = json.loads(dist.read_text("direct_url.json") or "{}")
        origin = unquote(urlsplit(url["url"]).path) if "dir_info" in url else None
        modules = (dist.read_text("top_level.txt") or "").split()
        record = (dist.read_text("RECORD") or "").splitlines()
        if not modules:
            code = [line for line in record if ".py," in line or ".so," in line]
            tops = {line.split(",")[0].split("/")[0] for line in code}
            modules = sorted({top.split(".")[0] for top in tops} - {""})
        files = [row[0] for row in csv.reader(record) if row] if origin else []
        requires = [value for key, value in lines if key == "Requires-Dist"]
        place, version = str(dist.locate_file("")), fields.get("Version", "")
        found.append([fields["Name"], version, modules, requires, place, origin, files])
user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
print(json.dumps([platform.python_version(), sysconfig.get_path("purelib"),
                  user + site.getsitepackages(), found]))
"""


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    modules: list[str]
    requires: list[str]
    site: str
    origin: str | None
    """The folder that it was installed from, as the project itself often is."""
    files: list[str]
    """Only where there is an `origin`."""


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str
    own_site: Path
    sites: tuple[str, ...]
    distributions: dict[str, Distribution]
    """By canonical name."""
    parent: "Interpreter | None" = field(default=None, compare=False, repr=False)
    """For an overlay that does no more than put `own_site` before that one's packages."""

    def lineage(self) -> "list[Interpreter]":
        return [self, *(self.parent.lineage() if self.parent else ())]

    def identity(self) -> str:
        """Changes when Python or any dependency does, and not with the project's own version."""
        known = self.distributions.values()
        versions = {it.name.lower(): it.version for it in known if not it.origin}
        return digest(self.version, platform.machine(), versions)

    def providers(self, module: str) -> list[Distribution]:
        name = canonicalize_name(module)
        return [it for key, it in self.distributions.items() if key == name or module in it.modules]

    def versions_of(self, imported: set[str]) -> dict[str, str]:
        used = {it.name.lower(): it.version for module in imported for it in self.providers(module)}
        return dict(sorted(used.items()))

    def wants(self, requirement: Requirement, extra: str = "") -> bool:
        """Whether its marker holds here."""
        return not requirement.marker or requirement.marker.evaluate(self._facts(extra=extra))

    def may_want(self, marker: str) -> bool:
        """Whether a lock's marker holds here with some choice of extras and groups."""
        if not marker:
            return True
        parsed = Marker(marker)
        words = set(re.findall(r'"([^"]*)"', str(parsed)))
        choices = [set(), words, *({word} for word in words)]
        return any(
            parsed.evaluate(
                self._facts(extra=min(it, default=""), extras=it, dependency_groups=it), "lock_file"
            )
            for it in choices
        )

    def _facts(self, **more: str | set[str]) -> dict[str, str | set[str]]:
        short = ".".join(self.version.split(".")[:2])
        return {"python_version": short, "python_full_version": self.version, **more}

    def meets(self, requirement: Requirement) -> bool:
        have = self.distributions.get(canonicalize_name(requirement.name))
        return bool(
            have and not requirement.url and requirement.specifier.contains(have.version, True)
        )

    def activated(self, env: Mapping[str, str]) -> dict[str, str]:
        """An environment in which `python` and `pip` mean this interpreter."""
        active = {**env, "PATH": f"{self.path.parent}{os.pathsep}{env.get('PATH', os.defpath)}"}
        active.pop("VIRTUAL_ENV", None)
        if (self.path.parent.parent / "pyvenv.cfg").exists():
            active["VIRTUAL_ENV"] = str(self.path.parent.parent)
        return active


def default_python(project: Path | None = None) -> str:
    """The active virtual environment's, else ours. Installed as a tool, ours has no project."""
    places: list[str | Path | None] = [os.environ.get("VIRTUAL_ENV")]
    if any(Path(sys.prefix, name).exists() for name in ("uv-receipt.toml", "pipx_metadata.json")):
        places += [project and project / ".venv", os.environ.get("CONDA_PREFIX")]
    pythons = (Path(place, "bin/python") for place in places if place)
    return str(next((python for python in pythons if python.exists()), sys.executable))


def inspect_python(name: str) -> Interpreter:
    found = shutil.which(Path(name).expanduser())
    if not found:
        raise BenchduetError(f"No interpreter at {name}. Give the path of a `python` executable.")
    path = Path(found).absolute()  # Not resolved: the link's place is what selects a venv.
    try:
        done = subprocess.run(
            [path, "-c", _DESCRIBE], capture_output=True, stdin=subprocess.DEVNULL
        )
        version, own_site, sites, installed = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError) as error:
        said = str(error) if isinstance(error, OSError) else tail(done.stderr)
        raise BenchduetError(
            f"{name} does not run as Python. Name an interpreter of 3.9 or later. {said}".strip()
        ) from error
    if tuple(map(int, version.split(".")[:2])) < (3, 9):
        raise BenchduetError(f"{name} is Python {version}. Workers need 3.9 or later.")
    # Of two of a name, the first on the path counts.
    distributions = {str(canonicalize_name(it[0])): Distribution(*it) for it in reversed(installed)}
    return Interpreter(path, version, Path(own_site), tuple(sites), distributions)
