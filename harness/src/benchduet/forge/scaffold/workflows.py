"""Fills in the workflows that `init` writes."""

import json
import re
from dataclasses import dataclass
from importlib import metadata

import jinja2

from benchduet.git import GitError, Repository
from benchduet.resources import templates_folder

_HOSTED = re.compile(r"(ubuntu|macos)-(latest|slim|\d[\d.]*)(-arm|-intel|-x?large)?")
_PLAIN = re.compile(r"[A-Za-z][\w./@-]*", re.ASCII)
_YAML_WORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


@dataclass(frozen=True)
class Runner:
    name: str
    device: str
    labels: tuple[str, ...]
    container: str | None

    @property
    def hosted(self) -> bool:
        return len(self.labels) == 1 and bool(_HOSTED.fullmatch(self.labels[0]))


@dataclass(frozen=True, kw_only=True)
class Scaffold:
    action: str
    runners: tuple[Runner, ...]
    setup: tuple[str, ...]
    branch: str
    name: str
    python: str
    directory: str | None = None
    submodules: bool = False
    reusable: bool = False
    combine: bool = False
    issue: bool = True
    pages: str | None = None
    label: str | None = None
    shards: int = 1
    nightly: bool = False
    only_on_change: bool = False
    tests: bool = False
    suite: str | None = None
    """Only where the settings do not name it."""

    @property
    def uses(self) -> str:
        if not self.action.startswith("./"):
            return self.action
        return f"{self.action} # zizmor: ignore[self-repository] actionlint does not know `$/`."

    @property
    def workflow(self) -> str:
        """The reusable one, at the action's commit."""
        repository, at, ref = self.action.partition("@")
        return f"{repository.rstrip('/')}/.github/workflows/reusable.yml{at}{ref}"

    @property
    def approval(self) -> str:
        """The label that lets a self-hosted runner measure a fork's commit."""
        return self.label or "benchmark"


def _scalar(text: str) -> str:
    plain = _PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS
    return text if plain else json.dumps(text, ensure_ascii=False)


def render_workflow(role: str, scaffold: Scaffold) -> str:
    # Workflows are full of `${{ }}`, so these templates use other delimiters.
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(templates_folder() / "init"),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["yaml"] = _scalar
    templates.filters["pattern"] = lambda text: re.sub(r"[*?+\[\]!]", r"\\\g<0>", text)
    templates.filters["literal"] = lambda text: "'" + text.replace("'", "''") + "'"
    return templates.get_template(f"{role}.yml.j2").render(it=scaffold)


def installed_action() -> str | None:
    """`owner/name@commit`, if benchduet was installed from GitHub or from a clone of it."""
    try:
        origin = json.loads(metadata.distribution("benchduet").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    checkout = templates_folder().parent
    if not commit and (checkout / "action.yml").exists() and (clone := Repository.around(checkout)):
        url, commit = clone.web_address() or "", clone.resolve("HEAD")
    found = re.fullmatch(r"\w+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    return f"{found[1]}@{commit}" if found and commit else None


def default_branch(repository: Repository) -> str:
    try:
        remote = repository.text("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
        return remote.removeprefix("origin/")
    except GitError:
        local = repository.text("for-each-ref", "--format=%(refname:short)", "refs/heads").split()
        usual = [name for name in ("main", "master") if name in local]
        return usual[0] if usual else repository.text("branch", "--show-current") or "main"
