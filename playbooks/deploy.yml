---
- name: Plan
  ansible.builtin.import_playbook: preflight.yml
  vars:
    __deploy_parts: >-
      {{ ['rdma', 'cuda', 'ports', 'dpdk', 'conda', 'runtime', 'hadamard', 'qos']
         + (['benchmark'] if 'benchmark' in ansible_run_tags or install_benchmark | default(false) | bool else []) }}
    preflight_parts: >-
      {{ __deploy_parts | reject('in', ansible_skip_tags)
         | select('in', __deploy_parts if 'all' in ansible_run_tags else ansible_run_tags) }}

# A node that fails or dies drops out, and the others go on.
- name: Install and configure
  hosts: gpu_nodes
  gather_facts: false
  become: true
  environment: "{{ shorttail_node_environment | default({}) }}"
  roles:
    # In this order: the GPU driver's peermem module is compiled against the RDMA stack.
    - role: mlnx_ofed
      tags: [rdma]
    - role: cuda
      tags: [cuda]
    - role: restart
      tags: [always]
    - role: fabric_ports
      tags: [ports]
    - role: hugepages
      tags: [dpdk]
    - role: dpdk
      tags: [dpdk]
    - role: pytorch
      tags: [runtime]
    - role: conda
      tags: [conda]
    - role: optireduce
      tags: [runtime]
    - role: hadamard
      tags: [hadamard]
      # A plain deploy leaves the CPU kernel to the proof.
      hadamard_check: "{{ 'hadamard' in ansible_run_tags or 'hadamard' in shorttail_plan.releases }}"
    - role: benchmark
      tags: [benchmark]
      when: "'benchmark' in shorttail_controller.parts"
    # The switches first: a NIC gets PFC only once its switch port has it.
    - role: switch_qos
      tags: [qos]
    - role: nic_qos
      tags: [qos]
  post_tasks:
    # Before a proof, the report says it.
    - name: End with what is outstanding
      ansible.builtin.import_role:
        name: restart
        tasks_from: pending
      when: shorttail_controller.purpose != 'prove'
      tags: [always]

    - name: Compare each cable's ends
      ansible.builtin.import_role:
        name: switch_qos
        tasks_from: conclude
      when: shorttail_controller.purpose != 'prove'
      tags: [qos]
