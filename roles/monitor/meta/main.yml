---
galaxy_info:
  author: The Shorttail maintainers
  description: A health check on every node, for people, Slurm and Prometheus
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
