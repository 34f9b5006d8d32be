---
# These links make the checkout a collection, which Ansible finds beside the playbooks.
# The version is none that was released, so that `ansible-galaxy` never takes it for an installed one.
namespace: shorttail
name: cluster
version: 0.0.0
readme: README.md
authors: []
