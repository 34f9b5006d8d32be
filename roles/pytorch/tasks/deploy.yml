---
# This comes before the conda environment, so that a node keeps a working PyTorch through the
# hours of the compile, and if it fails.
- name: Install the patched Gloo, then the PyTorch that is linked to it
  ansible.builtin.include_role:
    name: shorttail.cluster.release
  vars:
    release_name: "{{ __pytorch_release }}"
  loop: [runtime, pytorch]
  loop_control:
    loop_var: __pytorch_release
  when: "'pytorch' in shorttail_plan.releases"
