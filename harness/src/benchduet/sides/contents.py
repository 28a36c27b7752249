"""Which kinds of benchmark a suite holds, and so what its workers are to load."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from benchduet.config import Command, Settings, parse_settings
from benchduet.errors import BenchduetError
from benchduet.sides.asv_variables import AsvVariables, asv_variables
from benchduet.sides.discovery import held_by, is_within, kinds
from benchduet.sides.suites import Suite


@dataclass(frozen=True, kw_only=True)
class SuiteContents:
    tests: tuple[str, ...] | None = ()
    """The suite's targets that pytest collects. Empty for all that it finds; `None` for nothing."""
    held: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The other kinds' files, by the kind's name."""
    asv: AsvVariables | None = None
    """`None` without an asv suite."""

    @property
    def scripts_take_arguments(self) -> bool:
        """Whether what follows `--` is for pyperf's scripts, and not for pytest."""
        return self.tests is None and "pyperf" in self.held


def contents_of(
    suite: Suite,
    settings: Settings,
    trees: Mapping[str, Path],
    names: Mapping[str, list[str]],
    arguments: Sequence[str] = (),
) -> dict[str, SuiteContents]:
    """For each side. Each gets the files of both, since it may be given the other's."""
    places = [target.partition("::")[0] for target in suite.targets]
    sources = [(tree, names[role]) for role, tree in trees.items()]
    if suite.outside:
        folders = {(suite.outside / it).parent for it in places if it.endswith(".py")}
        beside = [str(it.relative_to(suite.outside)) for at in folders for it in at.glob("*.py")]
        below = files_below(suite.outside, [*places, *suite.companions])
        sources = [(suite.outside, sorted({*below, *beside}))]

    def find(in_tests: bool) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for kind in kinds(in_tests=in_tests):
            for top, files in sources:
                if own := held_by(kind, files, partial(_read, top), places):
                    found.setdefault(kind.NAME, {}).update(own)
        return found

    held, tests = find(in_tests=False), suite.targets
    if held:
        scripts, tested = ({n for it in found.values() for n in it} for found in (held, find(True)))
        tests = tuple(
            target
            for target, place in zip(suite.targets, places, strict=True)
            if _any_in(tested, place) or not _any_in(scripts, place)
        )
    collects = tests or not (suite.targets or suite.commands)
    commands = _commands(suite, settings, trees) if suite.commands else {}
    if "pyperf" in held and not collects:
        held["pyperf"] = {name: list(arguments) for name in held["pyperf"]}

    def asv(role: str) -> AsvVariables | None:
        """By the configuration of the side whose benchmarks run, or else of the other."""
        configs = sorted({detail["config"] for detail in held.get("asv", {}).values()})
        whose = role if settings.benchmarks_from == "each" else settings.benchmarks_from
        tops = [suite.outside] if suite.outside else [*trees.values(), trees[whose]]
        texts = {name: text for top in tops for name, text in _read(top, configs).items()}
        return asv_variables(texts, settings) if configs else None

    return {
        role: SuiteContents(
            tests=tests if collects else None, held=held | commands.get(role, {}), asv=asv(role)
        )
        for role in trees
    }


def files_below(top: Path, places: Sequence[str]) -> list[str]:
    paths = (path for place in places for path in (top / place, *(top / place).rglob("*")))
    return [str(path.relative_to(top)) for path in paths if path.is_file()]


def _any_in(names: set[str], place: str) -> bool:
    return any(is_within(name, [place]) for name in names)


def _read(top: Path, names: Sequence[str]) -> dict[str, bytes]:
    return {name: (top / name).read_bytes() for name in names if (top / name).is_file()}


def _commands(suite: Suite, settings: Settings, trees: Mapping[str, Path]) -> dict[str, Any]:
    """The settings' commands. The base also lists those that the head drops, to show them gone."""

    def listed_by(role: str) -> dict[str, Command]:
        with suppress(BenchduetError, OSError):
            theirs = parse_settings((trees[role] / suite.settings_file).read_bytes(), role)
            return {command.name: command for command in theirs.command}
        return {}

    ours, bases, heads = {it.name: it for it in settings.command}, *map(listed_by, trees)
    found = {}
    for role in trees:
        whose = role if settings.benchmarks_from == "each" else settings.benchmarks_from
        chosen = [bases.get(name, it) if whose == "base" else it for name, it in ours.items()]
        if role == "base":
            chosen += [it for name, it in bases.items() if name not in {*ours, *heads}]
        found[role] = {"command": {suite.settings_file: msgspec.to_builtins(chosen)}}
    return found
