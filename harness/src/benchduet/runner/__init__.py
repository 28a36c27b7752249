"""Sides, workers, and the schedule of pairs and slices."""
