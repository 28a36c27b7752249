"""Passes pip's settings on to uv, which reads none of them. A mirror is usually named there."""

import configparser
import os
import sys
from pathlib import Path

from benchduet.errors import SideError
from benchduet.sides.environments.interpreters import Interpreter


def pip_settings(python: Interpreter) -> dict[str, str]:
    """What `pip install` would use with this interpreter, which need not have pip."""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(_files(python), encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        # The parser's message would quote the line, which may hold a password.
        file = getattr(error, "source", "pip's configuration")
        raise SideError(f"{file} cannot be read. `pip config list` says why.") from None
    sections = (it for it in ("global", "install") if parser.has_section(it))
    found = [item for section in sections for item in parser.items(section)]
    found += [(name[4:], it) for name, it in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in found if value}


def _files(python: Interpreter) -> list[Path]:
    """In pip's order, in which a later one wins."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    home = Path.home()
    shared = [Path(it, "pip") for it in os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
    shared.append(Path("/etc"))
    own = [home / ".pip", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip")]
    if sys.platform == "darwin":
        shared = [Path("/Library/Application Support/pip")]
        own.append(home / "Library/Application Support/pip")
    if named and Path(named).exists():
        own = []
    # An environment's file is in its prefix, three folders above lib/python3.x/site-packages.
    sites = sorted({str(python.own_site), *(it.site for it in python.distributions.values())})
    prefixes = [Path(site).parent.parent.parent for site in sites]
    files = [folder / "pip.conf" for folder in (*shared, *own, *prefixes)]
    return [*files, Path(named)] if named else files


def uses_no_index(settings: dict[str, str]) -> bool:
    return settings.get("no-index", "").lower() in ("1", "true", "t", "yes", "y", "on")


def uv_variables(settings: dict[str, str], *, other_places: bool) -> dict[str, str]:
    """Without `other_places`, the default index is the only place to look that is passed on."""
    variables = {
        "UV_INDEX_URL": settings.get("index-url"),
        "UV_INSECURE_HOST": " ".join(settings.get("trusted-host", "").split()),
        "SSL_CERT_FILE": settings.get("cert"),
        "SSL_CLIENT_CERT": settings.get("client-cert"),
        "ALL_PROXY": settings.get("proxy"),
    }
    if other_places:
        # pip passes over a folder that is missing, where uv would stop.
        links = settings.get("find-links", "").split()
        folders = (Path(it).expanduser().absolute() for it in links if "://" not in it)
        links = [it for it in links if "://" in it] + [str(it) for it in folders if it.exists()]
        variables["UV_FIND_LINKS"] = ",".join(links)
        if extra := settings.get("extra-index-url"):
            variables["UV_EXTRA_INDEX_URL"] = " ".join(extra.split())
            # As pip does, go on to the next index where one lacks the version that is asked for.
            variables["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    return {name: value for name, value in variables.items() if value}
