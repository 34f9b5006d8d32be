---
- name: Provide the tarball
  ansible.builtin.include_tasks: tarball.yml
  when: shorttail_plan.drivers.rdma.tarball is not none and not ansible_check_mode

- name: Install the RDMA stack
  shorttail.cluster.driver_packages:
    rdma: "{{ shorttail_plan.drivers.rdma }}"
    lift_memlock: "{{ shorttail_plan.lifts_memlock and shorttail_plan.has_rdma_device and shorttail_plan.uses_rdma }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Set the NICs' firmware
  ansible.builtin.include_tasks: firmware.yml
  when: shorttail_plan.drivers.firmware | length > 0
