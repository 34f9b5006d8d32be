---
- name: Look for the environment {{ conda_release }}
  shorttail.cluster.release:
    prefix: "{{ shorttail_plan.prefix }}"
    name: "{{ conda_release }}"
    key: "{{ shorttail_plan.releases[conda_release].key }}"
  register: __conda_state

- name: Create the environment
  when: not __conda_state.present and not ansible_check_mode
  vars:
    __conda_wanted: "{{ shorttail_plan.releases[conda_release] }}"
  block:
    - name: Install micromamba
      ansible.builtin.import_tasks: micromamba.yml

    - name: Install from conda-forge {{ dict(conda='Python and PyTorch', cuda='the CUDA toolkit', models='the models')[conda_release] }}
      shorttail.cluster.conda_environment:
        name: "{{ conda_release }}"
        prefix: "{{ shorttail_plan.prefix }}"
        key: "{{ __conda_wanted.key }}"
        lock: "{{ lookup('ansible.builtin.file', [shorttail_controller.project, __conda_wanted.lock] | path_join) }}"
        micromamba: "{{ shorttail_plan.prefix }}/conda/bin/micromamba"
        scratch: "{{ shorttail_plan.work_dir }}/{{ conda_release }}"
        channel: "{{ conda_channel }}"
        existing_conda: "{{ shorttail_plan.conda_dir or omit }}"
        compiled_pytorch: "{{ __conda_wanted.compiled_pytorch or omit }}"
