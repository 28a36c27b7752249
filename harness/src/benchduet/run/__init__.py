"""A paired run as a pipeline: from a plan to a report."""
