"""The pytest plug-in inside a worker. It is copied out, so its imports are relative."""
