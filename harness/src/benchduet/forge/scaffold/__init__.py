"""What `init` reads of a project, and the workflows that it writes for it."""
