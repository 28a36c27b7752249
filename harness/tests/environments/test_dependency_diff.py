"""Each side gets its own dependencies, from where its files say, or the run says why not."""

from pathlib import PurePosixPath

import pytest

from benchduet.config import Settings
from benchduet.sides.budget import Budget
from benchduet.sides.environments.dependencies import declared_in
from benchduet.sides.environments.dependency_diff import advice_on, own_dependencies
from benchduet.sides.progress import Progress
from indexes import (  # noqa: F401
    PASSWORD,
    bare,
    cache,
    no_outside_index,
    origin,
    publish,
    served,
    source_of_gears,
)
from workloads import benchmarks, timed, wheel

SHOP = '[project]\nname = "shop"\ndependencies = ["gears"]\n'
PYLOCK = 'lock-version = "1.0"\ncreated-by = "test"\n'
HASHES = 'hashes = {sha256 = "0"}'


@pytest.fixture
def sides(tmp_path, bare, cache):  # noqa: F811
    def prepare(base, head, project=".", shared=None):
        trees = {}
        for role, own in (("base", base), ("head", head)):
            files = {f"{project}/pyproject.toml".removeprefix("./"): SHOP, **(shared or {}), **own}
            for name, text in files.items():
                (tmp_path / role / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / role / name).write_text(text)
            trees[role] = tmp_path / role, list(files)
        return own_dependencies(
            trees, PurePosixPath(project), bare, Settings(), cache, Budget(None), Progress()
        )

    return prepare


def origins(found, module="gears"):
    assert not found.notices
    return [origin(python, module) for python in found.pythons.values()]


def said(found):
    [notice] = found.notices
    assert notice.unmeasured
    return notice.text


def uv_lock(url, **versions):
    entry = '[[package]]\nname = "{}"\nversion = "{}"\nsource = {{ registry = "{}" }}\n'
    return {"uv.lock": "".join(entry.format(*it, url) for it in versions.items())}


def poetry_lock(url, **versions):
    source = f'source = {{type = "legacy", url = "{url}", reference = "our-own"}}\n'
    entry = '[[package]]\nname = "{}"\nversion = "{}"\n'
    return {"poetry.lock": "".join(entry.format(*it) + source for it in versions.items())}


def pdm_lock(url, **versions):
    entry = '[[package]]\nname = "{}"\nversion = "{}"\n'
    source = f'[[tool.pdm.source]]\nname = "our-own"\nurl = "{url}"\n'
    lock = "".join(entry.format(*it) for it in versions.items())
    return {"pdm.lock": lock, "pyproject.toml": SHOP + source}


def poetry_with_index(**versions):
    wanted = "".join(f'{name} = "{version}"\n' for name, version in versions.items())
    return f'[tool.poetry.dependencies]\n{wanted}[[tool.poetry.source]]\nname = "a"\nurl = "x"'


def pylock(url, names_index=True, **versions):
    text = PYLOCK
    for name, version in versions.items():
        file = f"{url}/{name}/{name}-{version}-py3-none-any.whl"
        text += f'[[packages]]\nname = "{name}"\nversion = "{version}"\n'
        text += f'index = "{url}"\n' if names_index else ""
        text += f'wheels = [{{url = "{file}", {HASHES}}}]\n'
    return {"pylock.toml": text}


def pylock_of_pip(url, **versions):
    return pylock(url, names_index=False, **versions)


@pytest.fixture
def private(tmp_path, monkeypatch):
    """The default index and the user's other places hold namesakes of all that this one has."""
    for index in (tmp_path / "public", tmp_path / "private"):
        publish(index, "gears", "1.0")
        publish(index, "gears", "2.0", ["cogs"])
        publish(index, "cogs", "1.0")
        publish(index, "cogs", "9.0")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "public").as_uri())
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "public/gears"))
    return tmp_path / "private"


@pytest.mark.parametrize("lock", [uv_lock, poetry_lock, pylock, pylock_of_pip])
def test_a_locked_package_and_its_needs_come_from_their_own_index(sides, private, lock):
    url = private.as_uri()
    found = sides(lock(url, gears="1.0"), lock(url, gears="2.0", cogs="1.0"))
    assert origins(found) == ["private 1.0", "private 2.0"]
    assert origins(found, "cogs") == ["", "private 1.0"]


def test_what_its_own_index_lacks_is_not_taken_from_the_default_one(sides, private, tmp_path):
    (tmp_path / "empty").mkdir()
    url = (tmp_path / "empty").as_uri()
    found = sides(uv_lock(url, gears="1.0"), uv_lock(url, gears="2.0"))
    assert "not measured" in said(found) and not origin(found.pythons["head"])


def test_a_move_to_another_index_is_a_change(sides, private):
    base = uv_lock(private.with_name("public").as_uri(), gears="1.0")
    found = sides(base, uv_lock(str(private / "gears"), gears="1.0"), project="libs/shop")
    assert origins(found) == ["public 1.0", "private 1.0"]


def test_an_edit_counts_though_the_lock_was_not_renewed_and_keeps_its_index(sides, private):
    lock = uv_lock(private.as_uri(), gears="1.0")
    base, head = ({"requirements.txt": f"gears=={it}"} for it in ("1.0", "2.0"))
    assert origins(sides(base, head, shared=lock)) == ["private 1.0", "private 2.0"]


def test_a_project_with_no_lock_may_tie_a_package_to_an_index(sides, private):
    index = f'[[tool.uv.index]]\nname = "a"\nurl = "{private.as_uri()}"\nexplicit = true\n'
    tied = index + '[tool.uv.sources]\ngears = {index = "a"}\n[project]\ndependencies = '
    found = sides(*({"pyproject.toml": f'{tied}["gears=={it}"]'} for it in ("1.0", "2.0")))
    assert origins(found) == ["private 1.0", "private 2.0"]


def test_a_need_that_may_be_private_is_not_taken_from_the_default_index(sides, private):
    shared = {"pyproject.toml": poetry_with_index(cogs="1.0")}
    found = sides({}, {"requirements.txt": "gears==2.0"}, shared=shared)
    assert "cogs" in said(found) and not origin(found.pythons["head"], "cogs")


def test_a_local_folder_that_a_changed_package_needs_is_built_afresh(sides, private):
    folder = '[[package]]\nname = "gears"\nsource = { directory = "libs/gears" }'
    publish(private, "drive", "1.0", ["gears"])
    lock = uv_lock(private.as_uri(), drive="1.0")["uv.lock"] + folder
    head = {"uv.lock": lock, "requirements.txt": "drive"}
    for says in ("old", "new"):
        shared = {"pyproject.toml": "", "uv.lock": folder, **source_of_gears(says)}
        assert origins(sides({}, head, shared=shared)) == ["", says]


def test_a_named_index_gets_its_credentials_and_they_are_never_shown_or_kept(
    sides, private, tmp_path, monkeypatch
):
    with served(private) as host:
        url = f"http://{host}"
        index = f'[[tool.uv.index]]\nname = "a"\nurl = "http://me:{PASSWORD}@{host}/"\n'
        shared = {"pyproject.toml": SHOP + index}
        found = sides(uv_lock(url, gears="1.0"), uv_lock(url, gears="7.0"), shared=shared)
        assert "gears==7.0" in said(found) and PASSWORD not in said(found)
        found = sides(uv_lock(url, gears="1.0"), uv_lock(url, gears="2.0"), shared=shared)
        assert origins(found) == ["private 1.0", "private 2.0"]

        monkeypatch.setenv("POETRY_HTTP_BASIC_OUR_OWN_USERNAME", "me")
        monkeypatch.setenv("POETRY_HTTP_BASIC_OUR_OWN_PASSWORD", PASSWORD)
        found = sides({}, poetry_lock(url, gears="1.0"))
        assert origins(found)[1] == "private 1.0"
    kept = (it for it in (tmp_path / "cache").rglob("*") if it.is_file() and not it.is_symlink())
    assert not any(PASSWORD.encode() in it.read_bytes() for it in kept)


GIT_SOURCES = {
    "uv.lock": '[[package]]\nname = "gears"\nversion = "1.0"\n'
    'source = {{ git = "{url}?subdirectory=libs%2Fgears&branch=main#{commit}" }}',
    "poetry.lock": '[[package]]\nname = "gears"\nversion = "1.0"\n[package.source]\ntype = "git"\n'
    'url = "{url}"\nreference = "main"\nresolved_reference = "{commit}"\n'
    'subdirectory = "libs/gears"',
    "pdm.lock": '[[package]]\nname = "gears"\nversion = "1.0"\ngit = "{url}"\nref = "main"\n'
    'revision = "{commit}"\nsubdirectory = "libs/gears"',
    "pylock.toml": PYLOCK + '[[packages]]\nname = "gears"\n[packages.vcs]\ntype = "git"\n'
    'url = "{url}"\ncommit-id = "{commit}"\nsubdirectory = "libs/gears"',
    "requirements.txt": "-e git+{url}@{commit}#egg=gears&subdirectory=libs/gears",
}


@pytest.mark.parametrize("file", GIT_SOURCES)
def test_each_format_gives_a_git_source_with_its_commit_and_folder(file):
    text = GIT_SOURCES[file].format(url="https://host.example/gears", commit="1" * 40)
    [it] = declared_in(file, text.encode())
    assert it.text == f"gears @ git+https://host.example/gears@{'1' * 40}#subdirectory=libs/gears"


def test_a_new_commit_at_the_same_version_is_installed(sides, project, tmp_path):
    file, text = "poetry.lock", GIT_SOURCES["poetry.lock"]
    publish(tmp_path / "public", "cogs", "1.0")
    commits = [project.commit(source_of_gears(it, ["cogs"])) for it in ("old", "new")]
    found = sides(*({file: text.format(url=project.root.as_uri(), commit=it)} for it in commits))
    assert origins(found) == ["old", "new"] and origins(found, "cogs") == ["public 1.0"] * 2


@pytest.mark.parametrize(
    ("file", "start", "entry"),
    [
        ("poetry.lock", "", "[[package]]\nmarkers = \"{marker} and extra == 'fast'\""),
        ("poetry.lock", "", '[[package]]\ngroups = ["main"]\nmarkers = {{main = "{marker}"}}'),
        (
            "pylock.toml",
            PYLOCK,
            "[[packages]]\nmarker = \"{marker} and 'dev' in dependency_groups or 'x' in extras and "
            '{marker}"\nsdist = {{path = "gears-{version}.tar.gz", hashes = {{sha256 = "0"}}}}',
        ),
    ],
    ids=["poetry", "poetry by group", "pylock"],
)
def test_of_two_locked_versions_the_one_for_this_python_counts(bare, file, start, entry):  # noqa: F811
    versions = {"1.0": "python_version >= '3'", "0.1": "python_version < '3'"}
    text = start + "".join(
        entry.format(marker=marker, version=it) + f'\nname = "gears"\nversion = "{it}"\n'
        for it, marker in versions.items()
    )
    found = declared_in(file, text.encode())
    assert [it.text for it in found if bare.may_want(it.marker)] == ["gears==1.0"]


@pytest.mark.parametrize(
    ("base", "head", "cause"),
    [
        (uv_lock("x", gears="1.0"), {"uv.lock": "<<<<<<< HEAD"}, "cannot be read"),
        ({"pylock.toml": PYLOCK + "packages = []"}, {"pylock.toml": PYLOCK}, "cannot be read"),
        ({"environment.yml": "a: 1"}, {"environment.yml": "a: 2"}, "another package manager's"),
        ({"requirements.txt": "gears"}, {"requirements.txt": "gears = 2"}, "`gears = 2` is not"),
        ({}, {"requirements.txt": "git+file:///gears@1"}, "does not name its package"),
        (pdm_lock("x", gears="1"), pdm_lock("x", gears="2"), "an index of its own"),
        ({}, {"pyproject.toml": poetry_with_index(gears="2")}, "an index of its own"),
        ({"a/b.txt": "gears==1"}, {"a/b.txt": "gears==2"}, "Installing 'gears==1' failed"),
        (
            {},
            {"uv.lock": uv_lock("x", gears="1")["uv.lock"] + uv_lock("y", gears="2")["uv.lock"]},
            "several versions of `gears`",
        ),
    ],
)
def test_a_change_that_cannot_be_installed_is_unmeasured(sides, base, head, cause):
    assert cause in said(sides(base, head, shared={"requirements.txt": "-r a/b.txt"}))


def test_what_no_run_could_import_is_left_alone(sides, bare):  # noqa: F811
    base, head = (uv_lock("x", gears="1.0", sphinx=it) for it in ("7", "8"))
    found = sides(base, head, shared={"poetry.lock": "[unreadable", "environment.yml": "a: 1"})
    assert list(found.pythons.values()) == [bare, bare] and not found.notices


def test_a_run_measures_each_side_with_the_version_that_it_declares(project, tmp_path):
    index = wheel(tmp_path, "1.0", 1) | wheel(tmp_path, "2.0", 2)
    declaring = '[project]\ndependencies = ["work=={}"]'.format
    suite = {"benchmarks/test_a.py": benchmarks("a")}
    project.commit(timed({"pyproject.toml": declaring("1.0"), **suite}))
    project.write({"pyproject.toml": declaring("2.0"), "environment.yml": "name: shop"})
    report = project.run(env=index)
    assert report["rows"]["test_a"]["ratio"] == pytest.approx(2)
    assert [report[side]["packages"]["work"] for side in ("base", "head")] == ["1.0", "2.0"]
    assert report["incomplete"] and "`environment.yml`" in report["notices"][0]


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("requirements.txt", "\ufeffA_b==1 \\\r\n  --hash=sha256:0  # Old.\r\n", ["a-b==1"]),
        ("requirements.txt", "w/a_b-1-py3-none-any.whl", ["a-b @ ./w/a_b-1-py3-none-any.whl"]),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython="3"\na="^0.2.1"', ["a<0.3,>=0.2.1"]),
        ("pyproject.toml", '[dependency-groups]\ng=[{include-group="h"}]\nh=["a"]', ["a", "a"]),
        ("setup.py", 'setup(install_requires=["a>=1.2"], python_requires=">=3")', ["a>=1.2"]),
        ("setup.py", 'NEEDS = ["a>=1.2"]\nsetup(name="b", install_requires=NEEDS)', ["a>=1.2"]),
        ("setup.cfg", "[options]\ninstall_requires =\n  a>=1.2  # Why.\n  b", ["a>=1.2", "b"]),
    ],
)
def test_dependencies_are_read_as_people_declare_them(file, text, expected):
    assert [it.text for it in declared_in(file, text.encode())] == expected


def test_a_missing_package_is_named_with_how_the_project_declares_it():
    declared = declared_in("pyproject.toml", b'[project.optional-dependencies]\nfast=["PyYAML>5"]')
    errors = ["No module named 'yaml'", "No module named 'pkg.x'"]
    [advice] = advice_on(errors, declared, {"pkg"})
    assert "`pyyaml>5` in the extra `fast` of `pyproject.toml`" in advice
