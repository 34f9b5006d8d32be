---
- name: Plan
  ansible.builtin.import_playbook: preflight.yml
  vars:
    __shorttail_changes: true

# A node that fails or dies drops out, and the others go on. Preflight has checked the roles' variables.
- name: Install and configure
  hosts: gpu_nodes
  gather_facts: false
  become: true
  environment: "{{ shorttail_node_environment | default({}) }}"
  tasks:
    # In this order: the GPU driver's peermem module is compiled against the RDMA stack.
    - name: RDMA stack
      ansible.builtin.import_role:
        name: shorttail.cluster.mlnx_ofed
        tasks_from: deploy
      tags: [rdma]

    - name: GPU driver and toolkit
      ansible.builtin.import_role:
        name: shorttail.cluster.cuda
        tasks_from: deploy
      tags: [cuda]

    - name: Reboots and reloads
      ansible.builtin.import_role:
        name: shorttail.cluster.restart
        tasks_from: deploy
      tags: [always]

    - name: Fabric ports
      ansible.builtin.import_role:
        name: shorttail.cluster.fabric_ports
        tasks_from: deploy
      tags: [ports]

    - name: Hugepages
      ansible.builtin.import_role:
        name: shorttail.cluster.hugepages
        tasks_from: deploy
      tags: [dpdk]

    - name: DPDK
      ansible.builtin.import_role:
        name: shorttail.cluster.dpdk
        tasks_from: deploy
      tags: [dpdk]

    - name: Compiled PyTorch
      ansible.builtin.import_role:
        name: shorttail.cluster.pytorch
        tasks_from: deploy
      tags: [runtime]

    - name: Conda environment
      ansible.builtin.import_role:
        name: shorttail.cluster.conda
        tasks_from: deploy
      tags: [conda]

    - name: Runtime
      ansible.builtin.import_role:
        name: shorttail.cluster.optireduce
        tasks_from: deploy
      tags: [runtime]

    - name: Hadamard kernels
      ansible.builtin.import_role:
        name: shorttail.cluster.hadamard
        tasks_from: deploy
      vars:
        # A plain deploy leaves the CPU kernel to the proof.
        hadamard_check: "{{ 'hadamard' in ansible_run_tags or 'hadamard' in shorttail_plan.releases }}"
      tags: [hadamard]

    - name: Benchmark suite
      ansible.builtin.include_role:
        name: shorttail.cluster.benchmark
        apply:
          tags: [benchmark]
      when: "'benchmark' in shorttail_controller.parts"
      tags: [benchmark]

    # The switches first: a NIC gets PFC only once its switch port has it.
    - name: QoS on the switches
      ansible.builtin.import_role:
        name: shorttail.cluster.switch_qos
        rolespec_validate: false
      tags: [qos]

    - name: QoS on the NICs
      ansible.builtin.import_role:
        name: shorttail.cluster.nic_qos
        tasks_from: deploy
      tags: [qos]

    # Before a proof, the report says these.
    - name: End with what is outstanding
      ansible.builtin.import_role:
        name: shorttail.cluster.restart
        tasks_from: pending
        rolespec_validate: false
      when: shorttail_controller.purpose != 'prove'
      tags: [always]

    - name: Compare each cable's ends
      ansible.builtin.import_role:
        name: shorttail.cluster.switch_qos
        tasks_from: conclude
      when: shorttail_controller.purpose != 'prove'
      tags: [qos]
