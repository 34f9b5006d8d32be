---
# The ports are found by LLDP, and the switches get the nodes' fabric_qos.
ansible_network_os: eos
ansible_user: admin
# ansible_become_password: "{{ vault_enable_password }}"
# ansible_ssh_common_args: -o ProxyJump=bastion.example.com
