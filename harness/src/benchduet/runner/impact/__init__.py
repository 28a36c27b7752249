"""Works out which recorded benchmarks a diff can reach, from the syntax of both versions."""
