#!/usr/bin/python
from __future__ import annotations

from ..module_utils.core.module import run
from ..module_utils.model.plan import GpuDriverPlan, RdmaPlan, ToolkitPlan
from ..module_utils.node import gpu_drivers, rdma_drivers
from ..module_utils.system import limits
from ..module_utils.system.ledger import Ledger

DOCUMENTATION = r"""
module: driver_packages
short_description: Internal to Shorttail. Install the RDMA stack, the GPU driver or the CUDA toolkit, as planned
description:
  - Each install is a transaction, and is written in the ledger.
"""


def act(
    check_mode: bool,
    rdma: RdmaPlan | None = None,
    driver: GpuDriverPlan | None = None,
    toolkit: ToolkitPlan | None = None,
    lift_memlock: bool = False,
    lock_timeout: int = 600,
) -> dict[str, object]:
    ledger = Ledger(check_mode)
    if rdma:
        rdma_drivers.converge(ledger, rdma, lock_timeout)
    if driver:
        gpu_drivers.converge_driver(ledger, driver, lock_timeout)
    if toolkit:
        gpu_drivers.converge_toolkit(ledger, toolkit, lock_timeout)
    if lift_memlock:
        limits.lift(ledger)
    return ledger.result()


if __name__ == "__main__":
    run(act)
