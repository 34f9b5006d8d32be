---
# Two nodes on an EOS leaf, with a spine of each other platform. All the switches are stand-ins.
ansible:
  env:
    LAB_ARGUMENTS: --nodes 2 --spines sonic cumulus nxos junos onyx
    ANSIBLE_RUN_TAGS: qos
verifier:
  options:
    k: test_switches
