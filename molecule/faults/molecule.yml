---
# Three QEMU machines on Soft-RoCE, which is enough to put a fault in its place.
ansible:
  env:
    LAB_ARGUMENTS: --kind vms --nodes 3
    ANSIBLE_RUN_TAGS: rdma,ports,qos
verifier:
  options:
    k: test_a_staged_fault
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
