---
ansible_user: admin

# One subnet for each rail, so port names may differ between nodes. Ports outside these, such as
# management and storage, are left alone. A rail that is routed between leaves is named by a
# subnet wide enough for all of its nodes. Every rail is checked, and each rank uses the one nearest its GPU.
fabric_rails:
  - 198.51.100.0/26
  - 198.51.100.64/26
  - 198.51.100.128/26
  - 198.51.100.192/26
  - 203.0.113.0/26
  - 203.0.113.64/26
  - 203.0.113.128/26
  - 203.0.113.192/26

# What is left out keeps its default: RoCE on DSCP 26 and priority 3, with PFC and ECN.
fabric_qos:
  roce: {dscp: AF31, share: 60%}
  optireduce: {share: 30%}
  default: {share: 10%}
  cable_length: 30m
# Only for switches that cannot be read, once they have the same numbers.
# fabric_switches_ready: true

# Existing accounts that may run jobs on DPDK. The proof runs as the first.
optireduce_users: [admin, training]

# For nodes whose root disk is small:
# shorttail_prefix: /scratch/shorttail
# shorttail_work_dir: /scratch/shorttail-work
