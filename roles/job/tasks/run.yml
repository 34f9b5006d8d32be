---
- name: Name the job
  ansible.builtin.set_fact:
    __job_run:
      name: "{{ shorttail_call | default(now(utc=true, fmt='%Y%m%d-%H%M%S')) }}"
      token: "{{ lookup('ansible.builtin.password', '/dev/null', chars=['hexdigits']) }}"
      nodes: "{{ __job_nodes }}"
      controller: "{{ __job_controller }}"
  run_once: true # noqa: run-once[task]

- name: Run the job
  any_errors_fatal: true
  block:
    - name: Pack the job's files
      packed_files:
        archive: "{{ __job_archive }}"
        paths: "{{ __job.paths | map('expanduser') | map('realpath') }}"
        texts: "{{ __job.texts | default({}) }}"
      run_once: true # noqa: run-once[task]
      delegate_to: localhost
      vars:
        ansible_become: false

    - name: Copy the job's files
      ansible.builtin.copy:
        src: "{{ __job_archive }}"
        dest: "{{ shorttail_plan.work_dir }}/"
        mode: "0600"
        directory_mode: "0755"
      changed_when: false

    - name: Check each node, and start the job
      job:
        state: started
        run: "{{ __job_run.name }}"
        work_dir: "{{ shorttail_plan.work_dir }}"
        archive: "{{ shorttail_plan.work_dir }}/{{ __job_archive | basename }}"
        user: "{{ shorttail_plan.users | first }}"
        arguments: "{{ shorttail_plan.torchrun_options + (['--nproc-per-node=gpu'] if shorttail_plan.trains_on_gpus else []) + __job.arguments }}"
        check: "{{ __job.check | default([]) }}"
        environment: "{{ __job.environment }}"
        name: "{{ inventory_hostname }}"
        nodes: "{{ __job_run.nodes }}"
        token: "{{ __job_run.token }}"
        port: "{{ shorttail_plan.environment.MASTER_PORT | int + 1 }}"
        patience: "{{ (3600 if __job.check is defined else 60) + 10 * (ansible_play_hosts | length) // ansible_forks }}"
        limit: "{{ __job.limit }}"
        beside_others: "{{ 'busy_nodes' in shorttail_plan.consents }}"

    - name: Watch the job
      job:
        state: watched
        run: "{{ __job_run.name }}"
        work_dir: "{{ shorttail_plan.work_dir }}"
      run_once: true # noqa: run-once[task]
      register: __job_watched
      # A worker outlives a controller that is killed, and would keep the job alive for ever.
      until: __job_watched.done | default(true) or __job_controller != __job_run.controller
      retries: 1000000
      delay: 0

    - name: Show its last lines
      ansible.builtin.debug:
        msg: "    {{ inventory_hostname }}: {{ __job_watched.progress }}"
      run_once: true # noqa: run-once[task]
      when: __job_watched.progress is defined
  always:
    - name: Gather the logs
      ansible.builtin.import_tasks: gather.yml

- name: Fail on the node where the job did
  ansible.builtin.fail:
    msg: "{{ __job_outcome.cause }}. The other nodes were stopped, and all logs are in {{ __job_logs }}."
  when: __job_outcome.reason == inventory_hostname ~ ' failed'
  any_errors_fatal: true

- name: Fail if the job was cut short
  ansible.builtin.fail:
    msg: "The job was cut short: {{ __job_outcome.reason }}. The logs are in {{ __job_logs }}."
  when: __job_outcome.reason is not none
  any_errors_fatal: true
