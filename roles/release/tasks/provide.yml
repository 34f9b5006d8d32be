---
# Of the hosts that lack this very release, the first compiles it for all.
- name: Choose who compiles {{ release_name }}
  ansible.builtin.set_fact:
    __release_builders: >-
      {%- set found = {} -%}
      {%- for own in ansible_play_hosts | reverse | map('extract', hostvars)
            if release_name in own.shorttail_plan.releases and not own.__release_state.present | default(true) -%}
        {%- set _ = found.update({own.shorttail_plan.releases[release_name].key: own.inventory_hostname}) -%}
      {%- endfor -%}
      {{ found }}
  run_once: true # noqa: run-once[task]

- name: Look in the build cache for {{ release_name }}
  build_cache:
    cache: "{{ shorttail_controller.cache }}"
    project: "{{ shorttail_controller.project }}"
    release: "{{ __release }}"
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __release_cached
  when: inventory_hostname == __release_builder

- name: Build on one host
  when: inventory_hostname == __release_builder and __release_cached.sha256 is none
  block:
    - name: Build {{ release_name }}
      ansible.builtin.include_tasks: build.yml
  # A host that has died does not get here.
  always:
    - name: Note whether the build failed
      ansible.builtin.set_fact:
        __release_has_failed: "{{ __release_done | default('') != release_name ~ __release.key }}"

- name: Stop where the same compile would fail again
  ansible.builtin.fail:
    msg: "It needs the {{ release_name }} that {{ __release_builder }} failed to build. Mend that, or leave that node out with LIMIT."
  when: __release_builder not in ansible_play_hosts and hostvars[__release_builder].__release_has_failed | default(false)

- name: Distribute {{ release_name }}
  when: __release_builder in ansible_play_hosts
  vars:
    __release_source: "{{ hostvars[__release_builder].__release_cached }}"
    __release_sha256: "{{ __release_source.sha256 or hostvars[__release_builder].__release_built.sha256 }}"
  block:
    - name: Copy {{ release_name }}
      ansible.builtin.copy:
        src: "{{ __release_source.archive }}"
        dest: "{{ shorttail_plan.work_dir }}/"
        mode: "0644"
        directory_mode: "0755"

    - name: Install {{ release_name }}
      release:
        prefix: "{{ shorttail_plan.prefix }}"
        name: "{{ release_name }}"
        key: "{{ __release.key }}"
        archive: "{{ shorttail_plan.work_dir }}/{{ __release_source.archive | basename }}"
        sha256: "{{ __release_sha256 }}"

- name: Let another host take the place of one that has died
  ansible.builtin.include_tasks: provide.yml
  when: __release_builder not in ansible_play_hosts
