"""PCI vendors."""

MELLANOX, NVIDIA = "15b3", "10de"
