"""One node's kernel, devices, units and ledger: what the packages above it build on."""
