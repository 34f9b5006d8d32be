---
- name: Look for the versions of optireduce_packages
  shorttail.cluster.python_packages:
    state: found
  register: __conda_found

- name: Ask the nodes outside the limit for theirs
  shorttail.cluster.python_packages:
    state: found
    peer: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ groups.gpu_nodes | difference(ansible_play_hosts_all) if __conda_found.answer is none else [] }}"
  ignore_unreachable: true
  run_once: true # noqa: run-once[task]
  register: __conda_peers

- name: Choose the packages' versions, once for all nodes
  shorttail.cluster.python_versions:
  run_once: true # noqa: run-once[task]
  register: __conda_chosen

- name: Install optireduce_packages
  shorttail.cluster.python_packages:
    state: present
    pins: "{{ __conda_chosen.answer }}"
