---
- name: Make the settings directory
  ansible.builtin.file:
    path: /etc/optireduce
    state: directory
    mode: "0755"

# The launcher goes last: once it is there, all that it needs is too.
- name: Write dpdk.cfg, the environment file and the launcher
  ansible.builtin.template:
    src: "{{ item.dest | basename }}.j2"
    dest: "{{ item.dest }}"
    mode: "{{ item.mode }}"
  loop:
    - {dest: "{{ shorttail_plan.environment.GLOO_DPDK_CONFIG }}", mode: "0644"}
    - {dest: /etc/optireduce/env, mode: "0644"}
    - {dest: "{{ shorttail_plan.paths.site_packages }}/optireduce.pth", mode: "0644"}
    - {dest: /usr/local/bin/optireduce-run, mode: "0755"}

- name: Tell the nodes outside the limit who is in the cluster
  peer_settings:
    address_map: "{{ lookup('ansible.builtin.template', 'dpdk.cfg.j2') }}"
    place: "{{ shorttail_controller.peers[item] }}"
  delegate_to: "{{ item }}"
  loop: "{{ shorttail_controller.peers | difference(ansible_play_hosts_all) }}"
  run_once: true # noqa: run-once[task]
