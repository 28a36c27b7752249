"""The steps of `action.yml`, run as `python -m benchduet.cli.action STEP`."""
