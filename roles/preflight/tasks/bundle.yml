---
# Outside check mode too, since this only reads the bundle and fills the controller's cache.
- name: Check the bundle
  bundle:
    state: checked
    path: "{{ __preflight_bundle }}"
    plans: "{{ __preflight_result.hosts }}"
    project: "{{ __preflight_project }}"
    cache: "{{ shorttail_build_dir | realpath }}/cache"
  run_once: true # noqa: run-once[task]
  check_mode: false
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __preflight_bundled

- name: Bring the bundle to the nodes
  when: inventory_hostname in __preflight_result.hosts and not ansible_check_mode
  vars:
    __preflight_copy: "{{ __preflight_result.hosts[inventory_hostname].work_dir }}/bundle"
  block:
    - name: Look for the bundle
      bundle_copy:
        directory: "{{ __preflight_copy }}"
        sha256: "{{ __preflight_bundled.sha256 }}"
      register: __preflight_copied

    - name: Copy the bundle
      ansible.builtin.copy:
        src: "{{ __preflight_bundle }}"
        dest: "{{ __preflight_copy | dirname }}/"
        mode: "0644"
        directory_mode: "0755"
      when: not __preflight_copied.present

    - name: Unpack the bundle
      bundle_copy:
        directory: "{{ __preflight_copy }}"
        sha256: "{{ __preflight_bundled.sha256 }}"
        system: "{{ __preflight_result.hosts[inventory_hostname].os }}"
        archive: "{{ __preflight_copy | dirname }}/{{ __preflight_bundle | basename }}"
      when: not __preflight_copied.present

    - name: Take packages from it alone
      ansible.builtin.set_fact:
        shorttail_node_environment: "{{ shorttail_node_environment | combine({'SHORTTAIL_BUNDLE': __preflight_copy}) }}"

    - name: Try the bundle's packages on paper
      package_rehearsal:
        orders: "{{ __preflight_bundled.orders[inventory_hostname] }}"
      register: __preflight_bundle_rehearsal
      environment: "{{ shorttail_node_environment }}"

    - name: Refuse a bundle that lacks a package
      ansible.builtin.fail:
        msg: "The bundle does not fit this node, so nothing was installed. {{ __preflight_unfit | join('. ') }}. Make one from a bare node like it."
      vars:
        __preflight_unfit: "{{ __preflight_bundle_rehearsal.outcomes.values() | selectattr('cause', 'defined') | map(attribute='cause') }}"
      when: __preflight_unfit | length > 0
