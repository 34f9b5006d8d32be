---
- name: Pack the job's files
  shorttail.cluster.job_setup:
    paths: "{{ job_spec.paths }}"
    texts: "{{ job_spec.texts | default({}) }}"
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  register: __job_run

- name: Run the job
  any_errors_fatal: true
  block:
    - name: Copy the job's files
      ansible.builtin.copy:
        src: "{{ __job_run.archive }}"
        dest: "{{ shorttail_plan.work_dir }}/"
        mode: "0600"
        directory_mode: "0755"
      changed_when: false

    - name: Check each node, and start the job
      shorttail.cluster.job:
        state: started
        run: "{{ __job_run.name }}"
        work_dir: "{{ shorttail_plan.work_dir }}"
        archive: "{{ shorttail_plan.work_dir }}/{{ __job_run.archive | basename }}"
        script: "{{ job_spec.script | default('') }}"
        user: "{{ shorttail_plan.users | first }}"
        arguments: "{{ shorttail_plan.torchrun_options + (['--nproc-per-node=gpu'] if shorttail_plan.trains_on_gpus else []) + job_spec.arguments }}"
        check: "{{ job_spec.check | default([]) }}"
        environment: "{{ job_spec.environment }}"
        name: "{{ inventory_hostname }}"
        nodes: "{{ __job_run.nodes }}"
        token: "{{ __job_run.token }}"
        port: "{{ shorttail_plan.environment.MASTER_PORT | int + 1 }}"
        patience: "{{ (3600 if job_spec.check is defined else 60) + 10 * (ansible_play_hosts | length) // ansible_forks }}"
        limit: "{{ job_spec.limit }}"
        beside_others: "{{ 'busy_nodes' in shorttail_plan.consents }}"
      register: __job_started

    # The first node ends the job when no one watches it, and its turn comes first.
    - name: Watch the job
      shorttail.cluster.job_watch:
        follower: "{{ __job_started.follower }}"
        logs: "{{ __job_run.logs }}"
        parent: "{{ __job_run.ansible_process }}"
        hides_records: "{{ job_spec.keeps_nothing | default(false) }}"
  always:
    - name: End the job
      ansible.builtin.import_tasks: gather.yml

- name: Fail on the node where the job did
  ansible.builtin.fail:
    msg: |-
      {{ __job_outcome.cause }}. The other nodes were stopped, and all logs are in {{ __job_run.logs }}.
      {{ __job_outcome.traceback }}
  when: __job_outcome.reason == inventory_hostname ~ ' failed'
  any_errors_fatal: true

- name: Fail if the job was cut short
  ansible.builtin.fail:
    msg: "The job was cut short: {{ __job_outcome.reason }}. The logs are in {{ __job_run.logs }}."
  when: __job_outcome.reason is not none
  any_errors_fatal: true
