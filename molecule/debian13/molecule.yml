---
# The main job on the next Debian: another compiler, Meson, libbpf and Python.
ansible:
  env:
    LAB_ARGUMENTS: --nodes 2 --suite trixie
verifier:
  options:
    k: test_installed or (test_proof and test_the_cluster_is_proven)
