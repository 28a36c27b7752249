"""Finds room for our workflows among a repository's own, and those of ours that are there."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

ROLES = {
    "benchmarks": "pull_request",
    "benchmarks-comment": "workflow_run",
    "benchmarks-history": "push|schedule",
}
"""Each template, and the events that show a workflow to be doing its job."""
_STAMP = "`benchduet init`"
_NAME = "Benchmarks"


@dataclass(frozen=True)
class Placement:
    present: dict[str, str]
    """The file that already does a role's job."""
    free: dict[str, str]
    """A file for each of the other roles."""
    name: str
    """Of the measuring workflow. The posting one waits for every workflow of that name."""


def _name_in(text: str) -> str:
    found = re.search(r"""(?m)^name:[ \t]*(["']?)(.*?)\1[ \t]*$""", text)
    return found[2] if found else ""


def _first_free(names: Iterable[str], taken: set[str]) -> str:
    return next(name for name in names if name.lower() not in taken)


def place(folder: Path, action: str) -> Placement:
    repository = re.escape(action.partition("@")[0]) if "@" in action else "benchduet"
    calls = re.compile(rf"(?im)\buses:\s*[\"']?({repository}[@/]|\S*benchduet)")
    present: dict[str, str] = {}
    names = {}
    files = sorted(it for it in folder.glob("*") if it.suffix in (".yml", ".yaml") and it.is_file())
    for file in files:
        whole = file.read_text(encoding="utf-8-sig", errors="replace")
        text = re.sub(r"(?m)(^|[ \t])#.*", "", whole)
        names[file.name] = _name_in(text)
        triggers = re.search(r"""(?m)^["']?on["']?:.*(\n([ \t-].*)?$)*""", text)
        if triggers and (_STAMP in whole.partition("\n")[0] or calls.search(text)):
            for role, events in ROLES.items():
                if re.search(rf"\b({events})\b", triggers[0]):
                    present.setdefault(role, file.name)

    def free_file(role: str) -> str:
        ours = role.replace("benchmarks", "benchduet")
        stems = chain((role, ours), (f"{ours}-{number}" for number in count(2)))
        return _first_free(stems, {it.stem.lower() for it in folder.glob("*")}) + ".yml"

    if measuring := present.get("benchmarks"):
        name = names[measuring] or f".github/workflows/{measuring}"
    else:
        others = (f"{_NAME} by benchduet {number}" for number in count(2))
        taken = {it.lower() for it in names.values()}
        name = _first_free(chain((_NAME, f"{_NAME} by benchduet"), others), taken)
    return Placement(present, {it: free_file(it) for it in ROLES if it not in present}, name)
