---
# Outside check mode too, since this only reads the bundle and fills the controller's cache.
- name: Check the bundle
  shorttail.cluster.bundle:
    state: checked
  run_once: true # noqa: run-once[task]
  register: __preflight_bundled

- name: Bring the bundle to the nodes
  when: not ansible_check_mode
  vars:
    __preflight_copy: "{{ shorttail_plan.work_dir }}/bundle"
  block:
    - name: Look for the bundle
      shorttail.cluster.bundle_copy:
        directory: "{{ __preflight_copy }}"
        sha256: "{{ __preflight_bundled.sha256 }}"
      register: __preflight_copied

    - name: Copy the bundle
      ansible.builtin.copy:
        src: "{{ __preflight.bundle }}"
        dest: "{{ shorttail_plan.work_dir }}/"
        mode: "0644"
        directory_mode: "0755"
      when: not __preflight_copied.present

    - name: Unpack the bundle
      shorttail.cluster.bundle_copy:
        directory: "{{ __preflight_copy }}"
        sha256: "{{ __preflight_bundled.sha256 }}"
        system: "{{ shorttail_plan.os }}"
        archive: "{{ shorttail_plan.work_dir }}/{{ __preflight.bundle | basename }}"
      when: not __preflight_copied.present

    - name: Take packages from it alone
      ansible.builtin.set_fact:
        shorttail_node_environment: "{{ shorttail_node_environment | combine({'SHORTTAIL_BUNDLE': __preflight_copy}) }}"

    - name: Resolve the bundle's packages, without installing them
      shorttail.cluster.package_dry_run:
        requests: "{{ __preflight_bundled.requests[inventory_hostname] }}"
      register: __preflight_resolved
      environment: "{{ shorttail_node_environment }}"

    - name: Refuse a bundle that lacks a package
      ansible.builtin.fail:
        msg: "The bundle does not fit this node, so nothing was installed. {{ __preflight_unfit | join('. ') }}. Make one from a bare node like it."
      vars:
        __preflight_unfit: "{{ __preflight_resolved.outcomes.values() | selectattr('cause', 'defined') | map(attribute='cause') }}"
      when: __preflight_unfit | length > 0
