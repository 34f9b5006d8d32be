---
- name: Refuse on the controller
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
  when: __preflight_result.problems | length > 0
  block:
    - name: Record the refusal
      cluster_report:
        directory: "{{ shorttail_report_dir | realpath }}"
        problems: "{{ __preflight_result.problems }}"
      when: preflight_purpose == 'prove'

    - name: Refuse
      ansible.builtin.fail:
        msg: "{{ ([__preflight_refusal] + __preflight_result.overview) | join(__preflight_newline) }}"
      when: preflight_purpose != 'status'

- name: Go on without the dead nodes
  when: inventory_hostname in __preflight_result.dead and preflight_purpose != 'status'
  any_errors_fatal: false
  block:
    - name: Keep the reason for the report
      ansible.builtin.set_fact:
        shorttail_lost: "{{ __preflight_result.dead[inventory_hostname] }}"

    - name: Leave a dead node out
      ansible.builtin.fail:
        msg: "{{ shorttail_lost.cause }}. {{ shorttail_lost.remedy }}. The others go on."

# Once, so that all hosts share one copy.
- name: Keep the cluster's plan
  ansible.builtin.set_fact:
    shorttail_address_lines: |-
      {% for entry in __preflight_result.address_map %}
      {{ entry.address }}={{ entry.mac }}
      {% endfor %}
    shorttail_controller:
      project: "{{ __preflight_project }}"
      cache: "{{ shorttail_build_dir | realpath }}/cache"
      report_dir: "{{ shorttail_report_dir | realpath }}"
      debian_mirror: "{{ shorttail_debian_mirror }}"
      run: "{{ __preflight_result.run }}"
      parts: "{{ preflight_parts }}"
      purpose: "{{ preflight_purpose }}"
      planned: "{{ __preflight_result.hosts | length }}"
      peers: "{{ __preflight_result.peers }}"
  run_once: true # noqa: run-once[task]
  when: __preflight_result.problems | length == 0
  no_log: "{{ __preflight_no_log }}"

- name: Keep this host's plan
  ansible.builtin.set_fact:
    shorttail_plan: "{{ __preflight_result.hosts[inventory_hostname] }}"
  when: inventory_hostname in __preflight_result.hosts and not (preflight_purpose == 'status' and __preflight_result.dead)
  no_log: "{{ __preflight_no_log }}"
