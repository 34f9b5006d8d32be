---
# One host at a time, so that it is downloaded once.
- name: Fetch MLNX_OFED and check its hash
  pinned_source:
    name: mlnx_ofed
    pin: "{{ shorttail_plan.stack.rdma.tarball.pin }}"
    cache: "{{ shorttail_controller.cache }}"
  delegate_to: localhost
  environment: "{{ shorttail_environment | default({}) }}"
  throttle: 1
  vars:
    ansible_become: false
  register: __mlnx_ofed_fetched

- name: Copy MLNX_OFED
  ansible.builtin.copy:
    src: "{{ __mlnx_ofed_fetched.path }}"
    dest: "{{ shorttail_plan.work_dir }}/"
    mode: "0644"
    directory_mode: "0755"
