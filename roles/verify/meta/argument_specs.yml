---
argument_specs:
  main:
    short_description: Prove the cluster with real packets, and report
    examples: |
      - name: Prove the cluster, and write build/report
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.verify
    options:
      verify_timeout:
        description: Seconds that each proof job may take, and two more for each node after the fourth.
        type: int
        default: 180
      verify_rdma_peers:
        description: The most that a port is probed with on its rail. Beyond that, they are a sample.
        type: int
        default: 32
      verify_slow_below:
        description: The percentage of the best pairs' rate under which a pair is slow.
        type: int
        default: 90
      fabric_rails_routed:
        description: Whether the rails reach each other, which is then probed too.
        type: bool
        default: false
