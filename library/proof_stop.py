#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.rdma import agent

DOCUMENTATION = r"""
module: proof_stop
short_description: Internal to Shorttail. End a proof that an interrupted run left behind
description:
  - Touches only what M(rdma_reachability), M(flow_bifurcation) or M(proof_job) started, never a user's job.
"""


if __name__ == "__main__":
    run(lambda: {"changed": agent.end_all()})
