"""The commands that install a project for its benchmarks, with the tool that it uses."""

from collections.abc import Iterable
from shlex import join

from benchduet.forge.scaffold.needs import Needs, needs_of
from benchduet.forge.scaffold.project import Project

_PIP = ["python", "-m", "pip"]
_PREFIX = "python -c 'import sys; print(sys.prefix)'"


def installer_of(project: Project) -> str:
    """A lock file decides; else settings that pip would not understand."""
    if project.table("project") and project.nearest("uv.lock"):
        return "uv"
    for tool in ("poetry", "pdm"):
        if f"{tool}.lock" in project.files:
            return tool
    own = {
        "uv": {"sources", "index", "workspace", "dev-dependencies", "package"},
        "poetry": {"dependencies", "dev-dependencies", "group"},
        "pdm": {"dev-dependencies", "source"},
    }
    return next((tool for tool in own if own[tool] & project.table("tool", tool).keys()), "pip")


def _each(flag: str, names: Iterable[str]) -> list[str]:
    return [word for name in names for word in (flag, name)]


def _with_pip(project: Project, needs: Needs) -> list[str]:
    package = (
        "setup.py" in project.files or project.table("project") or project.table("build-system")
    )
    extras, groups = ",".join(needs.names("extra")), needs.names("group")
    words = ["-e", f".[{extras}]" if extras else "."] if package else []
    words += [*_each("--group", groups), *_each("-r", needs.names("file")), *needs.loose]
    if project.has_tests and not needs.declares_pytest:
        words += ["pytest", "pytest-benchmark"]
    upgrade = [join([*_PIP, "install", "pip>=25.1"]) + " # For --group."] if groups else []
    return [*upgrade, join([*_PIP, "install", *words])] if words else []


def install_commands(project: Project) -> list[str]:
    """For a POSIX shell in the project's folder. Afterwards `python` on PATH has the project."""
    tool = installer_of(project)
    if tool == "pip":
        return _with_pip(project, needs_of(project, {"extra", "group", "file"}))
    needs = needs_of(project, {"extra", "group"})
    extras, groups = needs.names("extra"), needs.names("group")
    if tool == "uv":
        words = ["sync", *(["--frozen"] if project.nearest("uv.lock") else [])]
        words += ["--no-default-groups"] if groups else []
        words += [*_each("--group", groups), *_each("--extra", extras)]
    elif tool == "poetry":
        words = ["install", "--no-interaction"]
        words += [*_each("--with", groups), *_each("--extras", extras)]
    else:
        words = ["install", *_each("--group", [*groups, *extras])]
    run = "uv run --no-sync" if tool == "uv" else f"{tool} run"
    rest = [*_each("-r", needs.names("file")), *needs.loose]
    return [
        join([*_PIP, "install", tool]),
        join([tool, *words]),
        f"venv=$({run} {_PREFIX})",
        *([f'{join(_PIP)} --python "$venv" install {join(rest)}'] if rest else []),
        'echo "$venv/bin" >> "$GITHUB_PATH"',
    ]
