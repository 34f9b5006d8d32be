---
# The nearest thing here to Ubuntu 22.04's older libraries: gcc 10, libbpf 0.3 and no libxdp.
# Debian 11 is no supported system, so this is also how an inventory extends the version table.
ansible:
  env:
    LAB_ARGUMENTS: --nodes 2 --suite bullseye
  playbooks:
    prepare: prepare.yml
verifier:
  options:
    k: test_installed or (test_proof and test_the_cluster_is_proven)
scenario:
  test_sequence: [destroy, create, prepare, check, converge, idempotence, verify, destroy]
