"""What the benchmark is to run, and what its results mean. Pure."""
