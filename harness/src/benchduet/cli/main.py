"""The `benchduet` command: picks a subcommand and turns errors into exit codes."""

import argparse
import errno
import importlib
import signal
import sys
from collections.abc import Callable, Sequence

from benchduet import __version__
from benchduet.cli.log import INTERRUPTED, say
from benchduet.errors import BenchduetError

_COMMANDS = {
    "run": "measure a benchmark suite on two sides and judge each benchmark",
    "compare": "judge two saved results",
    "report": "show saved reports again, merging the shards of one run",
    "comment": "post a report on a pull request, or update the earlier comment",
    "calibrate": "run a side against itself, to see what this machine can detect",
    "history": "keep runs, find where benchmarks changed, draw the dashboard",
    "bisect": "find the commit that slowed a benchmark",
    "init": "write workflows and settings into a repository",
    "cache": "show or clear the cached sides and compiled code",
}
_MEASURING = ("run", "calibrate", "bisect")


def require_unix() -> None:
    """Workers need Unix's signals, process groups and passing of file descriptors."""
    if sys.platform == "win32" or not hasattr(signal, "SIGHUP"):
        raise BenchduetError("Measuring needs Linux or macOS, so on Windows run this in WSL.")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchduet", description="Paired benchmark runs, reported on pull requests."
    )
    parser.add_argument("--version", action="version", version=f"benchduet {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        # Abbreviated flags would stop working when a later release adds a similar one.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:  # Only the chosen command pays for its imports.
            if name in _MEASURING:
                require_unix()
            module = importlib.import_module(f"benchduet.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
            if command.get_default("pytest_args") is not None and "--" in argv:
                cut = argv.index("--")
                command.set_defaults(pytest_args=argv[cut + 1 :])
                argv = argv[:cut]
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    return exit_code_of(lambda: (args := parse(words)).main(args))


def exit_code_of(work: Callable[[], int]) -> int:
    # A hang-up ends a run as Ctrl-C does, unless nohup has switched it off.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [number for number in stops if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, signal.default_int_handler) for number in stops}
    try:
        code = work()
        sys.stdout.flush()
        return code
    except BenchduetError as error:
        say(f"benchduet: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        say(f"benchduet: {error}. Make room there, or set TMPDIR and BENCHDUET_CACHE elsewhere.")
        return BenchduetError.exit_code
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
