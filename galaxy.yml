---
namespace: shorttail
name: cluster
version: 0.1.0
readme: README.md
authors: [The Shorttail maintainers]
description: From bare Linux servers and their switches to a proven distributed-training cluster
license: [Apache-2.0]
tags: [infrastructure, linux, networking]
repository: ""
build_ignore: [".*", "*/__pycache__", build, dist, inventory, tests, molecule, lab, benchmarks, tools,
               playbooks/collections, Makefile, ansible.cfg, pyproject.toml, runtime/tests]
