---
galaxy_info:
  author: The Shorttail maintainers
  description: PFC, ECN and DCB on the NICs, from the fabric's intent
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
