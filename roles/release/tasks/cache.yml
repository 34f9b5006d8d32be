---
- name: Look in the build cache for {{ release_name }}
  shorttail.cluster.build_cache:
    state: elected
    name: "{{ release_name }}"
  run_once: true # noqa: run-once[task]
  register: __release_builds

- name: Stop where the same compile would fail again
  ansible.builtin.fail:
    msg: "It needs the {{ release_name }} that {{ __release_build.failed_on | first }} failed to build. Mend that, or leave that node out with LIMIT."
  when: __release_build.failed_on | length > 0

- name: Build on one host
  when: inventory_hostname == __release_build.builder
  block:
    - name: Build {{ release_name }}
      ansible.builtin.include_tasks: build.yml
  # A host that has died does not get here.
  always:
    - name: Note which build failed, if one did
      ansible.builtin.set_fact:
        __release_failure: "{{ '' if __release_kept.key | default('') == __release.key else __release.key }}"

- name: Look again, so that another host takes over from one that has died
  ansible.builtin.include_tasks: cache.yml
  when: __release_build.builder is not none
