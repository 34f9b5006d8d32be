---
- name: Look for {{ release_name }}
  shorttail.cluster.release:
    prefix: "{{ shorttail_plan.prefix }}"
    name: "{{ release_name }}"
    key: "{{ __release.key }}"
  register: __release_state

- name: Bring {{ release_name }}
  when: not __release_state.present and not ansible_check_mode
  block:
    - name: Fill the build cache
      ansible.builtin.include_tasks: cache.yml

    - name: Copy {{ release_name }}
      ansible.builtin.copy:
        src: "{{ __release_build.archive }}"
        dest: "{{ shorttail_plan.work_dir }}/"
        mode: "0644"
        directory_mode: "0755"

    - name: Install {{ release_name }}
      shorttail.cluster.release:
        prefix: "{{ shorttail_plan.prefix }}"
        name: "{{ release_name }}"
        key: "{{ __release.key }}"
        archive: "{{ shorttail_plan.work_dir }}/{{ __release_build.archive | basename }}"
        sha256: "{{ __release_build.sha256 }}"
