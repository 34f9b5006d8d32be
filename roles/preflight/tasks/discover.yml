---
- name: Discover each node
  shorttail.cluster.discover:
  register: shorttail_node

# Every node's dpdk.cfg lists all of its peers, whichever of them this run may change.
- name: Discover the other nodes
  shorttail.cluster.discover:
    peer: "{{ item }}"
  become: false
  delegate_to: "{{ item }}"
  loop: "{{ groups.gpu_nodes | difference(ansible_play_hosts_all) }}"
  run_once: true # noqa: run-once[task]
  register: __preflight_peers
