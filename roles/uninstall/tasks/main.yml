---
- name: Note the settings
  ansible.builtin.include_role:
    name: preflight
    tasks_from: settings

- name: Remove what Shorttail added
  uninstall:
    prefix: "{{ shorttail_settings.shorttail_prefix }}"
    work_dir: "{{ shorttail_settings.shorttail_work_dir }}"
    consents: "{{ shorttail_settings.cluster_allow }}"
    lock_timeout: "{{ shorttail_settings.shorttail_lock_timeout }}"
  register: __uninstall_result

- name: Say what stays
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }}: {{ __uninstall_result.staying | join('; ') }}."
  when: __uninstall_result.staying | length > 0
