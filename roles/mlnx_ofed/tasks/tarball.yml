---
# One host at a time, so that it is downloaded once.
- name: Fetch MLNX_OFED and check its hash
  shorttail.cluster.pinned_source:
    name: mlnx_ofed
    pin: "{{ shorttail_plan.drivers.rdma.tarball.pin }}"
  throttle: 1
  register: __mlnx_ofed_fetched

- name: Copy MLNX_OFED
  ansible.builtin.copy:
    src: "{{ __mlnx_ofed_fetched.path }}"
    dest: "{{ shorttail_plan.work_dir }}/"
    mode: "0644"
    directory_mode: "0755"
