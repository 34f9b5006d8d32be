---
galaxy_info:
  author: The Shorttail maintainers
  description: The CUDA Hadamard kernel for the GPUs found, and a check of every kernel
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
