---
# The lab of the faults scenario, for the rest of its tests. Together they would take over 45 minutes.
ansible:
  env:
    LAB_ARGUMENTS: --kind vms --nodes 3
    ANSIBLE_RUN_TAGS: rdma,ports,qos
verifier:
  options:
    k: test_faults and not test_a_staged_fault
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
