---
- name: Stop the job on every node
  shorttail.cluster.job:
    state: stopped
    run: "{{ __job_run.name }}"
    work_dir: "{{ shorttail_plan.work_dir }}"
  register: __job_outcome
  changed_when: false
  any_errors_fatal: false

- name: Remove the files of a job that keeps nothing
  shorttail.cluster.job:
    state: absent
    run: "{{ __job_run.name }}"
    work_dir: "{{ shorttail_plan.work_dir }}"
  when: job_spec.keeps_nothing | default(false) or not __job_outcome.started
  changed_when: false

- name: Measure the jobs' folders
  shorttail.cluster.job:
    state: listed
    work_dir: "{{ shorttail_plan.work_dir }}"
    patience: 20
  register: __job_held
  any_errors_fatal: false

- name: Warn if they fill a disk
  shorttail.cluster.job_list:
    purpose: warn
  run_once: true # noqa: run-once[task]

- name: Remove the archive
  ansible.builtin.file:
    path: "{{ __job_run.archive }}"
    state: absent
  changed_when: false
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
