"""No relative path leads from a side to the user's files, and no data is withheld."""

import os

import pytest

from benchduet.config import Settings
from benchduet.errors import BenchduetError
from benchduet.git import Repository
from benchduet.sides import copying
from benchduet.sides.budget import Budget, OutOfBudget
from benchduet.sides.building.generated import generated_among
from benchduet.sides.building.snapshots import file_digests
from benchduet.sides.copying import Copier, checked_out, scan
from projects import Project


def copier_of(project, **settings):
    root = project.root
    return Copier(root=root, home=root, settings=Settings(**settings), scratch=root.parent)


def side_of(project, commit=None, **settings):
    tree, repository = project.root.with_name("side"), Repository(project.root)
    tree.mkdir()
    copier = copier_of(project, **settings)
    checked_out(repository, commit, tree, Budget(None))
    copier.keep_links_inside(tree)
    for names in repository.not_tracked():
        copier.copy(copier.entries(names), tree)
    return tree


@pytest.mark.parametrize("commit", [None, "HEAD"])
def test_writing_through_any_link_changes_only_the_side(project, tmp_path, commit):
    project.write({"../disk/a.csv": "a", "../notes.txt": "n", "data/b.csv": "b", "c.txt": "c"})
    tracked = {"up": "../notes.txt", "absolute": project.root / "c.txt", "nowhere": "../new.txt"}
    ignored = {"data/disk": tmp_path / "disk", "data/top": "..", "../disk/loop": "."}
    for name, goal in (tracked | ignored).items():
        (project.root / name).symlink_to(goal)
    (project.root / "data/hard").hardlink_to(tmp_path / "notes.txt")
    os.mkfifo(project.root / "data/pipe")
    project.commit({".gitignore": "data/"})
    before = file_digests(tmp_path)

    tree = side_of(project, commit)
    seen = {"up": "n", "absolute": "c", "data/disk/loop/a.csv": "a", "data/top/data/b.csv": "b"}
    assert {name: (tree / name).read_text() for name in seen} == seen
    for name in (*seen, "data/hard", "nowhere", "data/disk/new"):
        (tree / name).write_text("spoilt")
    assert {k: v for k, v in file_digests(tmp_path).items() if not k.startswith("side/")} == before


def test_all_that_is_ignored_comes_along_but_environments_and_tools_caches(project):
    wanted = ["logs/a.log", "data/get.py", "data/.hidden", "tmp/a.csv", "out/a.csv"]
    tools = ["any/pyvenv.cfg", "data/env/conda-meta/a", "lint/CACHEDIR.TAG", "data/.git"]
    project.commit({".gitignore": "*\n!.gitignore"})
    project.write(dict.fromkeys([*wanted, *tools, "any/lib.py", ".tox/a", "big/a"], ""))
    assert set(file_digests(side_of(project, leave_out=["b*"]))) == {*wanted, ".gitignore"}


def test_a_repository_inside_the_checkout_comes_without_its_git_folder(project):
    project.commit()
    inner = Project(project.root / "inner")
    inner.commit({"a.py": "", ".gitignore": "*.csv"})
    inner.write({"b.csv": ""})
    assert Repository(project.root).not_tracked()[1] == ["inner/b.csv"]
    tree = side_of(project)
    assert set(scan(tree / "inner")) == {"a.py", "b.csv", ".gitignore"}
    assert not (tree / "inner/.git").exists()


def test_too_much_data_is_refused_by_name_until_a_setting_covers_it(project, monkeypatch):
    monkeypatch.setattr(copying, "MOST_BYTES", 1 << 20)
    monkeypatch.setattr(copying, "_clone", lambda *_: False)
    project.write({"small/a": "a", "sets/big/a": "", "sets/z": "z"})
    os.truncate(project.root / "sets/big/a", 64 << 20)

    def listed(**settings):
        copier = copier_of(project, **settings)
        return copier, copier.entries(["small/", "sets/"])

    with pytest.raises(BenchduetError, match=r'share = \["sets"\]'):
        listed()
    shared, copied = project.root.with_name("shared"), project.root.with_name("copied")
    for tree, settings in ((shared, {"share": ["sets/big"]}), (copied, {"data": ["sets"]})):
        copier, entries = listed(**settings)
        copier.copy(entries, tree)
    assert (shared / "sets/big").resolve() == project.root / "sets/big"
    sparse = scan(copied)["sets/big/a"]
    assert sparse.st_size == 64 << 20 and sparse.st_blocks < 100


def test_a_hooks_variables_do_not_lead_a_sides_history_to_the_users_index(project, monkeypatch):
    old = project.commit({"a": ""})
    project.commit({"b": ""})
    before = file_digests(project.root / ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.root / ".git/index"))
    Repository(project.root).share_history(old, side_of(project, old))
    assert file_digests(project.root / ".git") == before


def test_code_programs_build_folders_and_a_packages_files_count_as_generated(project):
    made = ["pkg/table.json", "a_pb2.py", "bin/tool", "build/a", "o/CMakeCache.txt", "o/table"]
    project.write(dict.fromkeys([*made, "samples/a.csv", "access.log"], "1"))
    (project.root / "bin/tool").chmod(0o755)
    entries = copier_of(project).entries(scan(project.root))
    files = [entry for entry in entries if entry.size]
    assert generated_among(files, ["pkg/__init__.py"]) == set(made)


@pytest.mark.parametrize("in_git", [True, False])
def test_a_spent_budget_stops_the_copy_of_a_side(project, tmp_path, in_git):
    commit = project.commit({"a.py": ""})
    with pytest.raises(OutOfBudget):
        checked_out(Repository(project.root), commit if in_git else None, tmp_path / "t", Budget(0))
