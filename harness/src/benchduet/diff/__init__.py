"""Which functions a diff changes."""
