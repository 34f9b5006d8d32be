---
- name: Provide the environment
  ansible.builtin.import_tasks: locked.yml
  vars:
    conda_release: conda

# Check mode has put no new environment into use, and its pins come with it.
- name: Pin PyTorch for pip and conda
  shorttail.cluster.pytorch_pin:
    environment: "{{ shorttail_plan.paths.conda }}"
  when: shorttail_plan.releases.conda.is_active or not ansible_check_mode
  register: __conda_pinned

- name: Provide the user's packages
  ansible.builtin.include_tasks: packages.yml
  when: __conda_pinned is not skipped and (__conda_pinned.has_packages or optireduce_packages | default([], true) | length > 0)

- name: Show the environment to the existing conda
  shorttail.cluster.conda_link:
    conda_dir: "{{ shorttail_plan.conda_dir }}"
    environment: "{{ shorttail_plan.paths.conda }}"
  when: shorttail_plan.conda_dir is not none
