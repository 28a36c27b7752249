"""What the workers of a run have found out about the sides."""

from collections.abc import Iterable

from benchduet.errors import SideError
from benchduet.worker.messages import Gpu, Import, Loaded, Trace


class Discoveries:
    """Every pair adds to it. Each mapping is by side."""

    def __init__(self, roles: Iterable[str]) -> None:
        roles = list(roles)
        self.imported: dict[str, set[str]] = {role: set() for role in roles}
        """The top-level names that came from outside the side's tree."""
        self.imports: dict[str, dict[str, Import]] = {role: {} for role in roles}
        """Every module, in the order of import, for the fork server."""
        self.import_traces: dict[str, list[Trace]] = {role: [] for role in roles}
        """What ran while the suite was being imported."""
        self.own_files: dict[str, set[str]] = {role: set() for role in roles}
        """The side's files that were imported."""
        self.deadly: dict[str, dict[str, str]] = {role: {} for role in roles}
        """Modules whose import killed or hung a worker, and how."""
        self.absent: set[str] = set()
        """Top-level names that were asked for and not found."""
        self.varying: set[tuple[str, int]] = set()
        """Each benchmark whose id differs from process to process: its test, and its position."""
        self.gpu = Gpu()

    def add_imports(self, role: str, loaded: Loaded) -> None:
        """Stops the run if the side imported the wrong copy of the project."""
        self.imported[role].update(loaded.names)
        self.own_files[role].update(loaded.own)
        self.absent.update(loaded.absent)
        self.imports[role].update({each.name: each for each in loaded.imports})
        if loaded.stray:
            module, file = loaded.stray
            raise SideError(
                f"The {role} imported `{module}` from `{file}`, not from its own copy, so both "
                "sides would measure the same code. Name the folder that holds it under "
                '[tool.benchduet], as in `env = { PYTHONPATH = "lib" }`.'
            )
