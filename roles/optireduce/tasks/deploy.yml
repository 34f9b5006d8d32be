---
- name: Install the runtime
  ansible.builtin.include_role:
    name: shorttail.cluster.release
  vars:
    release_name: runtime
  when: not shorttail_plan.releases.runtime.is_active

- name: Write dpdk.cfg, the environment file and the launcher
  shorttail.cluster.runtime_settings:
    prefix: "{{ shorttail_plan.prefix }}"
    capabilities: "{{ shorttail_plan.capabilities }}"
    # The launcher goes last: once it is there, all that it needs is too.
    files:
      - path: "{{ shorttail_plan.environment.GLOO_DPDK_CONFIG }}"
        text: "{{ lookup('ansible.builtin.template', 'dpdk.cfg.j2') }}"
      - path: /etc/optireduce/env
        text: "{{ lookup('ansible.builtin.template', 'env.j2') }}"
      - path: /etc/profile.d/shorttail-cluster.sh
        text: "{{ shorttail_plan.login_profile }}"
      - path: "{{ shorttail_plan.paths.site_packages }}/optireduce.pth"
        text: "{{ lookup('ansible.builtin.template', 'optireduce.pth.j2') }}"
      - path: /usr/local/bin/optireduce-run
        text: "{{ lookup('ansible.builtin.template', 'optireduce-run.j2') }}"
        executable: true
    ends_upgrade: "{{ 'hadamard' not in shorttail_plan.releases or 'hadamard' not in shorttail_controller.parts }}"

- name: Tell the nodes outside the limit who is in the cluster
  shorttail.cluster.peer_settings:
    address_map: "{{ lookup('ansible.builtin.template', 'dpdk.cfg.j2') }}"
    place: "{{ shorttail_controller.peers[item] }}"
  delegate_to: "{{ item }}"
  loop: "{{ shorttail_controller.peers | difference(ansible_play_hosts_all) }}"
  run_once: true # noqa: run-once[task]
