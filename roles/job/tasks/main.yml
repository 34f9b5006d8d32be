---
- name: Plan
  ansible.builtin.import_role:
    name: shorttail.cluster.role_plan
    rolespec_validate: false
  vars:
    role_plan_parts: [job]

- name: Refuse a job with no script
  ansible.builtin.fail:
    msg: There is no script to run. Add SCRIPT=train.py, or set job_script.
  run_once: true # noqa: run-once[task]
  when: not job_script

- name: Run the script
  ansible.builtin.include_tasks: run.yml
  vars:
    job_spec:
      script: "{{ job_script | basename }}"
      paths: "{{ [job_script] + job_files }}"
      arguments: "{{ job_torchrun_options + ['./' ~ job_script | expanduser | realpath | basename] + job_arguments }}"
      environment: "{{ job_environment | combine(job_also_environment) }}"
      limit: "{{ job_timeout }}"
  when: not ansible_check_mode

- name: Say where its files are
  ansible.builtin.debug:
    msg: >-
      The job has ended well. Its logs are in {{ __job_run.logs }}, and its files in {{ __job_outcome.files }} on each node.
      `make fetch` brings them here.
  run_once: true # noqa: run-once[task]
  when: not ansible_check_mode
