from benchduet.bisect.bisection import paired_runs as paired_runs
