"""Samples both sides of a finding with py-spy: native frames, threads and child processes."""
