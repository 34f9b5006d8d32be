"""One torchrun job across the nodes, started and ended as a whole."""
