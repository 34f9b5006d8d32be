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

- name: Keep this host's plan
  ansible.builtin.set_fact:
    shorttail_plan: "{{ __preflight_result.hosts[inventory_hostname] }}"
    shorttail_address_map: "{{ __preflight_result.address_map }}"
    shorttail_controller:
      project: "{{ __preflight_project }}"
      cache: "{{ shorttail_build_dir | realpath }}/cache"
      report_dir: "{{ shorttail_report_dir | realpath }}"
      debian_mirror: "{{ shorttail_debian_mirror }}"
      run: "{{ __preflight_result.run }}"
      parts: "{{ preflight_parts }}"
      purpose: "{{ preflight_purpose }}"
  when: __preflight_result.problems | length == 0
