"""`pip:` sides, pip's settings, and what a worker needs beside the project's own packages."""

import pytest

from benchduet.errors import SideError
from benchduet.sides.budget import Budget
from benchduet.sides.environments.installing import with_additions, with_pip_side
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


@pytest.fixture
def pip_side(bare, cache, tmp_path):  # noqa: F811
    return lambda text, parent=bare: with_pip_side(parent, text, tmp_path, cache, Budget(None))


def test_an_addition_fits_the_packages_that_are_there_or_is_refused(pip_side, cache, tmp_path):  # noqa: F811
    public = tmp_path / "public"
    own = pip_side(str(publish(tmp_path / "local", "runner", "7.4")))  # No index has this version.
    publish(public, "runner", "9.0")
    publish(public, "cogs", "1.0")
    publish(public, "gears", "4.0", ["runner>=3", "cogs"])
    publish(public, "gears", "5.0", ["runner>=8", "cogs"])
    python = with_additions(own, ["runner", "gears"], cache, Budget(None))
    found = [origin(python, name) for name in ("runner", "gears", "cogs")]
    assert found == ["local 7.4", "public 4.0", "public 1.0"]
    assert python.distributions["runner"].site == str(own.own_site)

    publish(public, "picky", "1.0", ["runner>=8"])
    with pytest.raises(SideError, match=r"(?s)no change to the packages.*runner==7\.4"):
        with_additions(own, ["picky"], cache, Budget(None))


def test_a_pip_side_has_its_own_package_and_only_the_needs_that_are_unmet(pip_side, tmp_path):
    public = tmp_path / "public"
    publish(public, "cogs", "1.0", ["oil; extra == 'wet'"])
    publish(public, "oil", "1.0")
    publish(public, "gears", "1.0", ["cogs[wet]"])
    parent = pip_side(publish(tmp_path / "local", "gears", "1.0", ["cogs"]).as_uri())
    publish(public, "cogs", "2.0")
    (tmp_path / "pyproject.toml").write_text('[tool.uv]\noverride-dependencies = ["gears==9"]')
    python = pip_side("gears==1.0", parent)
    assert [origin(python, name) for name in ("gears", "cogs", "oil")] == ["public 1.0"] * 3
    assert python.distributions["cogs"].site == str(parent.own_site)
    assert origin(parent) == "local 1.0"


def test_a_pip_side_follows_pips_constraints(pip_side, tmp_path, monkeypatch):
    publish(tmp_path / "public", "gears", "1.0", ["cogs"])
    publish(tmp_path / "public", "cogs", "1.0")
    publish(tmp_path / "public", "cogs", "2.0")
    (tmp_path / "pins.txt").write_text("cogs<2")
    monkeypatch.setenv("PIP_CONSTRAINT", "pins.txt")
    assert origin(pip_side("gears==1.0"), "cogs") == "public 1.0"


def test_a_pip_side_may_be_a_folder_which_is_built_afresh(pip_side, project):
    python = None
    for says in ("old", "new"):
        project.write(source_of_gears(says))
        python = pip_side("project/libs/gears", *filter(None, [python]))
        assert origin(python) == says


def test_a_mirror_in_pip_conf_is_used(pip_side, tmp_path, monkeypatch):
    publish(tmp_path / "mirror", "gears", "1.0", ["cogs==1.0"])
    publish(tmp_path / "mirror", "cogs", "1.0")
    publish(tmp_path / "extra", "cogs", "0.1")
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.delenv("PIP_CONFIG_FILE")
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"):
        monkeypatch.setenv(name, str(tmp_path))
    # Should the file be missed, uv must still reach nothing outside.
    (tmp_path / "uv.toml").write_text(f'index-url = "{(tmp_path / "public").as_uri()}"')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    (tmp_path / "pip").mkdir()
    with served(tmp_path / "mirror") as host:
        (tmp_path / "pip/pip.conf").write_text(
            f"[global]\nindex_url = http://me:{PASSWORD}@{host}\nfind-links = gone\n"
            f"[install]\nextra-index-url =\n  {(tmp_path / 'extra').as_uri()}\n"
        )
        python = pip_side("gears==1.0")
        with pytest.raises(SideError, match=r"pip:gears==3\.0") as error:
            pip_side("gears==3.0")
    assert [origin(python), origin(python, "cogs")] == ["mirror 1.0"] * 2
    assert PASSWORD not in str(error.value)
