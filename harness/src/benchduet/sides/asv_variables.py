"""The environment variables that asv gives a suite: its own, and those of the suite's `matrix`."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import json5
import msgspec

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.formats.decoding import as_text
from benchduet.notices import Notice, listing, unmeasured
from benchduet.sides.environments.interpreters import Interpreter

_OF_THE_SIDE = ("PATH", "PYTHONPATH")  # They lead to the side's own code.
_MOST_COMBINATIONS = 10_000  # So many are searched for one that `exclude` allows.

_Value = str | int | None
"""`None` leaves a variable unset."""


class _Variables(msgspec.Struct):
    """What `matrix`, or one rule of `include` or `exclude`, says of variables."""

    env: dict[str, _Value | list[_Value]] = {}
    env_nobuild: dict[str, _Value | list[_Value]] = {}

    def values(self) -> dict[str, list[str | None]]:
        found = {}
        for name, given in (self.env | self.env_nobuild).items():
            values = (given or [""]) if isinstance(given, list) else [given]
            found[name] = [None if it is None else str(it) for it in values]
        return found


class _Config(msgspec.Struct):
    project: str = "project"
    matrix: _Variables = msgspec.field(default_factory=_Variables)
    include: list[_Variables] = []
    exclude: list[dict[str, Any]] = []


@dataclass(frozen=True)
class AsvVariables:
    env: dict[str, str]
    notices: tuple[Notice, ...] = ()

    def for_side(self, tree: Path, commit: str | None, python: Interpreter) -> dict[str, str]:
        """To asv, ours would be an `existing` environment. The worker adds `ASV_CONF_DIR`."""
        return {
            **self.env,
            "ASV": "true",
            "ASV_BUILD_DIR": str(tree),
            "ASV_COMMIT": commit or "",
            "ASV_ENV_DIR": str(python.path.parent.parent),
            "ASV_ENV_NAME": f"existing-py{'.'.join(python.version.split('.')[:2])}",
            "ASV_ENV_TYPE": "existing",
        }


def asv_variables(configs: Mapping[str, bytes], settings: Settings) -> AsvVariables:
    """For the text of each `asv.conf.json`, by its name. The settings' own variables win."""
    chosen: dict[str, str | None] = {}
    listed: dict[str, list[str | None]] = {}
    for file, text in configs.items():
        config = _parse(text, file)
        chosen = {"ASV_PROJECT": config.project, **_first_combination(config), **chosen}
        for part in (config.matrix, *config.include):
            for name, values in part.values().items():
                listed.setdefault(name, []).extend(values)

    def is_ours(name: str) -> bool:
        by_threads = settings.threads and name.endswith("_NUM_THREADS")
        return not (by_threads or name in settings.env or name in _OF_THE_SIDE)

    env = {name: it for name, it in chosen.items() if it is not None and is_ours(name)}
    notices = []
    for name in filter(is_ours, listed):
        others = [_setting(name, it) for it in dict.fromkeys(listed[name]) if it != env.get(name)]
        if others:
            said = (
                f"The asv suite ran with `{_setting(name, env.get(name))}`, so {listing(others)} "
                "of its matrix went unmeasured. To choose a value, put it in the `env` setting."
            )
            notices.append(unmeasured(said))
    return AsvVariables(env, tuple(notices))


def _setting(name: str, value: str | None) -> str:
    return f"{name} unset" if value is None else f"{name}={value}"


def _parse(text: bytes, file: str) -> _Config:
    try:
        return msgspec.convert(json5.loads(as_text(text, file)), _Config)
    except (ValueError, RecursionError) as error:
        raise BenchduetError(f"Cannot read {file}: {error}. Mend it, as asv needs too.") from None


def _first_combination(config: _Config) -> dict[str, str | None]:
    """Rules of `exclude` that ask about more than variables are not about our environments."""
    matrix = config.matrix.values()
    own = (it for it in config.exclude if it and it.keys() <= {"env", "env_nobuild"})
    rules = [msgspec.convert(it, _Variables).values() for it in own]
    for values in itertools.islice(itertools.product(*matrix.values()), _MOST_COMBINATIONS):
        combination = dict(zip(matrix, values, strict=True))
        if not any(_excludes(rule, combination) for rule in rules):
            return combination
    return {}


def _excludes(rule: dict[str, list[str | None]], combination: dict[str, str | None]) -> bool:
    def matches(pattern: str | None, value: str | None) -> bool:
        if pattern is None or value is None:
            return pattern is value
        return bool(re.fullmatch(pattern, value))

    return all(matches(patterns[0], combination.get(name)) for name, patterns in rule.items())
