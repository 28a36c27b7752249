"""A paired run as a pipeline: resolve, select, prepare, collect, measure, explain, report."""
