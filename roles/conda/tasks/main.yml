---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [conda]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Provide the environment
  ansible.builtin.import_tasks: locked.yml
  vars:
    conda_release: conda

# Check mode has put no new environment into use, and its pins come with it.
- name: Pin PyTorch for pip and conda
  pytorch_pin:
    environment: "{{ shorttail_plan.paths.conda }}"
  when: not (ansible_check_mode and __conda_state is changed)

- name: Show the environment to the existing conda
  conda_link:
    conda_dir: "{{ shorttail_plan.conda_dir }}"
    environment: "{{ shorttail_plan.paths.conda }}"
  when: shorttail_plan.conda_dir is not none
