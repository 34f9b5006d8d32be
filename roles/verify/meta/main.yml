---
galaxy_info:
  author: The Shorttail maintainers
  description: Prove the cluster with real packets, and report
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
