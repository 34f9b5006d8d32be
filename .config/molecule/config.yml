---
# What all scenarios share. Each has a lab of its own under build/molecule, and the build cache.
prerun: false
role_name_check: 1
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/build/molecule/${MOLECULE_SCENARIO_NAME}/inventory
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
    ANSIBLE_ROLES_PATH: ${MOLECULE_PROJECT_DIRECTORY}/roles
    ANSIBLE_LIBRARY: ${MOLECULE_PROJECT_DIRECTORY}/library
    ANSIBLE_MODULE_UTILS: ${MOLECULE_PROJECT_DIRECTORY}/module_utils
    ANSIBLE_HOST_KEY_CHECKING: "true"
    ANSIBLE_PIPELINING: "true"
    ANSIBLE_PYTHON_INTERPRETER: auto_silent
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
  playbooks:
    create: ../playbooks/create.yml
    converge: ../playbooks/converge.yml
    destroy: ../playbooks/destroy.yml
verifier:
  name: testinfra
  directory: ../tests
  options:
    ansible-inventory: ${MOLECULE_PROJECT_DIRECTORY}/build/molecule/${MOLECULE_SCENARIO_NAME}/inventory
    hosts: ansible://gpu_nodes
    verbose: true
    durations: "10"
    m: ${LAB_TESTS:-not slow}
scenario:
  test_sequence: [destroy, create, check, converge, idempotence, verify, destroy]
