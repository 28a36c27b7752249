"""Records what each benchmark runs, to tell which benchmarks a change can reach."""
