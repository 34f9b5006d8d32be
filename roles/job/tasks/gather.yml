---
- name: Stop the job on every node
  shorttail.cluster.job:
    state: stopped
    run: "{{ __job_run.name }}"
    work_dir: "{{ shorttail_plan.work_dir }}"
  register: __job_outcome
  any_errors_fatal: false

- name: Fetch the logs
  ansible.builtin.fetch:
    src: "{{ __job_outcome.log_file }}"
    dest: "{{ __job_run.logs }}/{{ inventory_hostname }}.log"
    flat: true
  changed_when: false
  when: __job_outcome.started
  any_errors_fatal: false

- name: Remove the files of a job that keeps nothing
  shorttail.cluster.job:
    state: absent
    run: "{{ __job_run.name }}"
    work_dir: "{{ shorttail_plan.work_dir }}"
  when: job_spec.keeps_nothing | default(false) or not __job_outcome.started

- name: Remove the archive
  ansible.builtin.file:
    path: "{{ __job_run.archive }}"
    state: absent
  changed_when: false
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
