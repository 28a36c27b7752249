"""Installs with uv, into an overlay, only what an environment lacks."""

import html
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from uv import find_uv_bin

from benchduet.errors import BenchduetError, SideError
from benchduet.sides.budget import Budget
from benchduet.sides.cache import Cache
from benchduet.sides.environments import pip_settings
from benchduet.sides.environments.declared import Index, parse_requirement, without_credentials
from benchduet.sides.environments.interpreters import Interpreter, inspect_python
from benchduet.sides.environments.overlay_venv import cached_overlay
from benchduet.sides.processes import run_command

_PINNED = re.compile(r"[\w.\[\],-]+\s*===?\s*[\w.+!-]+|.+@[0-9a-f]{40}(#.*)?")
_NAMES_AN_INDEX = re.compile(r"-i|--(extra-)?index")
_REMEDY = "Check the requirement, or set `install` under [tool.benchduet]."


@dataclass(frozen=True)
class InstallRequest:
    text: str
    """A requirement."""
    folder: Path
    """What its paths, and those of `index` and `options`, are relative to."""
    options: tuple[str, ...] = ()
    index: Index | None = None
    """The only place that it may come from."""
    locked: bool = False
    force: bool = False
    """An installed package of this version will not do, since it may be from another index."""
    problem: str = ""
    """Why it must not be installed."""

    @property
    def is_direct(self) -> bool:
        """Whether it names a repository, a URL or a path."""
        return "@" in self.text


def with_requirements(
    parent: Interpreter,
    requests: Sequence[InstallRequest],
    cache: Cache,
    budget: Budget,
    known: Mapping[str, InstallRequest] | None = None,
) -> Interpreter:
    """`parent` itself if it meets them all. `known` is what the project says of other packages.

    uv installs each package without its dependencies, since each may have an index of its own.
    Those that are then unmet are asked for in turn.
    """
    known = known or {}
    lacking = list(_unmet(parent, requests, known, done=()))
    if not lacking:
        return parent

    def install(overlay: Interpreter) -> None:
        done: list[InstallRequest] = []
        waiting = lacking
        while waiting:
            groups: dict[InstallRequest, list[str]] = {}
            for request in waiting:
                if request.problem:
                    raise SideError(f"`{_name(request.text)}` is needed, but {request.problem}.")
                groups.setdefault(replace(request, text=""), []).append(request.text)
            for where, texts in groups.items():
                _install_exactly(overlay, texts, where, budget)
            done += waiting
            overlay = inspect_python(str(overlay.path))
            unmet = _unmet(overlay, [*requests, *done], known, done)
            waiting = list(dict.fromkeys(it for it in unmet if it not in done))

    # Which of the known packages are needed shows only as the others are installed.
    possible = [*lacking, *known.values()]
    key = [(it.text, it.options, it.index) for it in possible]
    # A branch or a path holds other code tomorrow.
    reusable = all(_PINNED.fullmatch(it.text) for it in possible if it.is_direct)
    return cached_overlay(parent, key, install, cache, budget, reusable=reusable)


def _name(text: str) -> str:
    requirement = parse_requirement(text)
    return canonicalize_name(requirement.name) if requirement else ""


def _unmet(
    python: Interpreter,
    requests: Sequence[InstallRequest],
    known: Mapping[str, InstallRequest],
    done: Sequence[InstallRequest],
) -> Iterator[InstallRequest]:
    """The requests that are not met, and the unmet needs of those that are.

    `done` are those that have just been installed.
    """
    installed = {_name(it.text) for it in done}
    queue = list(requests)
    seen = set()
    for request in queue:
        requirement = Requirement(request.text)
        name = canonicalize_name(requirement.name)
        if request.text in seen or not python.wants(requirement):
            continue
        seen.add(request.text)
        if name not in installed and (request.force or not python.meets(requirement)):
            yield request if request in requests else _as_declared(request, known.get(name))
        elif name in installed or requirement.extras:
            # A private package's needs stay on its index, if the lock leaves them out.
            index = request.index if request.locked else None
            for need in _needs(python, name, requirement.extras):
                queue.append(replace(request, text=need, index=index, force=False))


def _needs(python: Interpreter, name: str, extras: set[str]) -> Iterator[str]:
    """What an installed package requires with these extras, without markers."""
    have = python.distributions.get(name)
    for need in filter(None, map(parse_requirement, have.requires if have else ())):
        if any(python.wants(need, extra) for extra in ("", *extras)):
            need.marker = None
            yield str(need)


def _as_declared(need: InstallRequest, declared: InstallRequest | None) -> InstallRequest:
    """A package's need, from where the project says, and in the version that it has locked."""
    if not declared:
        return need
    return declared if declared.locked or declared.is_direct else replace(declared, text=need.text)


def _install_exactly(
    overlay: Interpreter, texts: Sequence[str], where: InstallRequest, budget: Budget
) -> None:
    failure = f"Installing `{without_credentials(', '.join(texts))}` failed"
    texts = [_expanded(text) for text in texts]
    with tempfile.TemporaryDirectory() as scratch:
        if where.index:
            manifest = _pinned_to(where.index, texts, where.folder, Path(scratch))
            arguments = ["--no-deps", "--requirement", str(manifest)]
        else:
            arguments = ["--no-deps", *map(_expanded, where.options), "--", *texts]
        _uv(overlay, arguments, where.folder, budget, failure, _REMEDY, own_index=bool(where.index))


def _expanded(text: str) -> str:
    """pip and PDM take `${NAME}` from the environment, which is how files hold credentials."""
    return re.sub(r"\$\{(\w+)\}", lambda found: os.environ.get(found[1], found[0]), text)


def _pinned_to(index: Index, texts: Sequence[str], folder: Path, scratch: Path) -> Path:
    """A `pyproject.toml`, the only way to tell uv that packages come from one index alone.

    What is needed to build them still comes from the default index.
    """

    def absolute(location: str) -> str:
        return _expanded(location) if "://" in location else (folder / location).resolve().as_uri()

    names = sorted(set(map(_name, texts)))
    url = scratch.as_uri() if index.files else absolute(index.url)
    for name in names if index.files else ():
        (scratch / name).mkdir()
        links = "".join(f'<a href="{html.escape(absolute(it))}"></a>' for it in index.files)
        (scratch / name / "index.html").write_text(links, encoding="utf-8")
    # uv's lock does not say whether a folder is an index or holds the files themselves.
    is_folder = index.url and "://" not in index.url
    flat = index.flat or (is_folder and not (folder / index.url / names[0]).is_dir())
    label = re.sub(r"[^\w.-]", "-", index.name) or "locked"
    lines = [
        '[project]\nname = "benchduet-side"\nversion = "0"',
        f"dependencies = {json.dumps(texts)}",
        f'[[tool.uv.index]]\nname = "{label}"\nurl = {json.dumps(url)}\nexplicit = true',
        f'format = "{"flat" if flat else "simple"}"',
        "[tool.uv.sources]",
        *(f'"{name}" = {{ index = "{label}" }}' for name in names),
    ]
    (scratch / "pyproject.toml").write_text("\n".join(lines), encoding="utf-8")
    return scratch / "pyproject.toml"


def with_additions(
    parent: Interpreter, names: Sequence[str], cache: Cache, budget: Budget
) -> Interpreter:
    """Adds the newest versions of these packages that fit all that `parent` has."""

    def install(overlay: Interpreter) -> None:
        with _placeholders(overlay) as pins, tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "pins.txt").write_text("\n".join(pins), encoding="utf-8")
            _uv(
                overlay,
                ["--constraint", "pins.txt", *names],
                Path(scratch),
                budget,
                f"Adding {', '.join(names)} with no change to the packages of {parent.path} failed",
                "Install versions that fit in that environment.",
            )

    return cached_overlay(parent, ["additions", names], install, cache, budget)


def with_pip_side(
    parent: Interpreter, requirement: str, cwd: Path, cache: Cache, budget: Budget
) -> Interpreter:
    """The environment of a `pip:` side."""
    if not requirement.strip() or requirement.lstrip().startswith("-"):
        raise BenchduetError(f"pip:{requirement} names no requirement. Write pip:name==1.2.")
    is_path = requirement.startswith(".") or not _name(requirement)
    is_path = is_path or requirement.endswith((".whl", ".zip", ".tar.gz"))
    wanted = str(cwd / requirement) if is_path and ":" not in requirement else requirement

    named = pip_settings.pip_settings(parent).get("constraint", "").split()
    constraints = [f"--constraint={it if '://' in it else cwd / it}" for it in named]

    def install(overlay: Interpreter) -> None:
        failure = f"Installing `pip:{without_credentials(requirement)}` failed"
        # The parent may hold this very version as an editable install of other code. And in the
        # project's folder, uv would let the project's overrides change the version.
        with _placeholders(overlay, but=_name(wanted)), tempfile.TemporaryDirectory() as scratch:
            remedy = "Check the name and the version."
            _uv(overlay, [*constraints, "--", wanted], Path(scratch), budget, failure, remedy)

    key = ["pip", requirement, *((cwd / it).read_bytes() for it in named if (cwd / it).is_file())]
    pinned = bool(_PINNED.fullmatch(requirement))
    return cached_overlay(parent, key, install, cache, budget, reusable=pinned)


@contextmanager
def _placeholders(overlay: Interpreter, but: str = "") -> Iterator[list[str]]:
    """Shows uv the parent's packages, which it cannot see through an overlay. Gives their pins.

    Each placeholder has only the needs of its extras, so that uv mends nothing in the parent.
    """
    pins, folders = [], []
    for name, it in overlay.distributions.items():
        with suppress(InvalidVersion):
            version = Version(it.version)
            if name == but:
                continue
            needs = [need for need in it.requires if "extra" in need.partition(";")[2]]
            lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
            lines += [f"Requires-Dist: {need}" for need in needs if parse_requirement(need)]
            folder = overlay.own_site / f"{name.replace('-', '_')}-{version}.dist-info"
            folder.mkdir()
            (folder / "METADATA").write_text("\n".join(lines) + "\n", encoding="utf-8")
            (folder / "RECORD").write_text(f"{folder.name}/METADATA,,\n{folder.name}/RECORD,,\n")
            pins.append(f"{name}=={version}")
            folders.append(folder)
    yield pins
    for folder in folders:
        if not (folder / "WHEEL").exists():  # Else uv has put the real package in its place.
            shutil.rmtree(folder, ignore_errors=True)


def _uv(
    overlay: Interpreter,
    arguments: Sequence[str],
    folder: Path,
    budget: Budget,
    failure: str,
    remedy: str,
    own_index: bool = False,
) -> None:
    settings = pip_settings.pip_settings(overlay)
    # Where the project names its indexes, the user's other ones must not offer a namesake.
    names_indexes = any(map(_NAMES_AN_INDEX.match, arguments))
    env = pip_settings.uv_variables(settings, other_places=not names_indexes)
    for name, value in os.environ.items():
        if name.startswith("POETRY_HTTP_BASIC_"):
            env[name.replace("POETRY_HTTP_BASIC_", "UV_INDEX_")] = value
    flags = []
    if pip_settings.uses_no_index(settings) and "--no-index" not in arguments:
        # An index that the project names is still used, so an empty folder replaces the others.
        env.pop("UV_EXTRA_INDEX_URL", None)
        env["UV_INDEX_URL"] = (overlay.path.parent / "no-index").as_uri()
        flags = [] if own_index or names_indexes else ["--no-index"]
    run_command(
        [find_uv_bin(), "pip", "install", f"--python={overlay.path}", *flags, *arguments],
        cwd=folder,
        env={**env, **os.environ},
        budget=budget,
        failure=failure,
        remedy=remedy,
    )
