"""Arguments, progress and exit codes; one file a command."""
