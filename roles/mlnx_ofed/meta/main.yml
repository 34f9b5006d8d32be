---
galaxy_info:
  author: The Shorttail maintainers
  description: The RDMA stack, which is MLNX_OFED, DOCA-OFED or the distribution's, and the NICs' firmware settings
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
