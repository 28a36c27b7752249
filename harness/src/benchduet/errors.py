"""The errors that a user is shown as one message, without a traceback."""


class BenchduetError(Exception):
    """Bad input or set-up. The message names the file or option, the cause and the remedy."""

    exit_code = 2


class NoBenchmarks(BenchduetError):
    """The suite holds none."""


class SideError(BenchduetError):
    """A side could not be built, installed or collected. The run still leaves a report."""


class PostError(BenchduetError):
    """The comment could not be posted."""

    exit_code = 3
