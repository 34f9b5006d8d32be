---
- name: Install the tool for firmware settings
  shorttail.cluster.os_packages:
    names: "{{ shorttail_plan.drivers.firmware_tool }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Store the firmware settings
  shorttail.cluster.nic_firmware:
    cards: "{{ shorttail_plan.drivers.firmware }}"
  when: shorttail_plan.drivers.firmware_changes | length > 0
