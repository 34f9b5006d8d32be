---
# Two bare nodes, which the tests cut off from the outside.
ansible:
  env:
    LAB_ARGUMENTS: --nodes 2
verifier:
  options:
    k: test_offline
scenario:
  test_sequence: [destroy, create, verify, destroy]
