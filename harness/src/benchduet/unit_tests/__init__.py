"""`--tests`: times the edited functions while the project's own unit tests run."""
