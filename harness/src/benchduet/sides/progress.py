"""What a run tells whoever is watching. This one listens to nothing; the command shows it."""


class Progress:
    def step(self, text: str) -> None:
        """Work begins that is not a benchmark."""

    def measuring(self, name: str, *, pair: int, done: int, total: int) -> None:
        """A benchmark begins, after `done` of the `total` that get this pair."""
