"""The packages of one whole NVIDIA driver."""

from __future__ import annotations

from typing import Any

from . import driver_offers, gpus, system
from .driver_offers import Driver
from .model import Host

ORDER = "cuda-driver"


def repository(host: Host, table: dict[str, Any], priority: int) -> dict[str, Any]:
    offer, cuda = system.entry(host, table)["nvidia"], table["cuda"]
    url = cuda["url"].replace("{system}", offer["name"]).rstrip("/")
    return {
        "name": "cuda",
        "url": url,
        "key": f"{url}/{offer['key']}",
        "fingerprints": offer["fingerprints"],
        "label": cuda["label"],
        "shuns": cuda["shuns"],
        "priority": priority,
    }


def of(host: Host, table: dict[str, Any], driver: Driver) -> dict[str, Any]:
    own, cuda = system.entry(host, table), table["cuda"]
    offer, order = own[driver.source], system.module_order(host, table, ORDER)
    names, extras = list(offer[driver.modules]), list(offer["extras"])
    if driver_offers.has_nvswitch(host, table) and offer["fabric_manager"]:
        since = max(each for each in map(int, offer["fabric_manager"]) if each <= driver.branch)
        names.append(offer["fabric_manager"][str(since)])
        extras += (
            cuda["hidden_nvswitch"]["packages"] if gpus.has_hidden_nvswitch(host, table) else []
        )
    pattern = f"{driver.version}{'-' if '.' in driver.version else '.'}*"
    together = {
        "names": cuda["driver_packages"],
        "version": driver.version,
        "any_version": cuda["any_version"],
    }
    if driver.source == "nvidia":
        # It also has the newer dkms and helper libraries that its driver depends on.
        order["repositories"] = [*order["repositories"], repository(host, table, 600)]
        together["rather_not_from"] = offer.get("rival")
    else:
        order["components"] = [*order["components"], *offer["components"]]
        together["not_from"] = cuda["label"]
    return {
        **order,
        "packages": {name.replace("{branch}", str(driver.branch)): pattern for name in names},
        "support": order["support"] + extras,
        "together": together,
        "replaces": cuda["driver_packages"] if driver_offers.existing(host) else [],
        "hold": [
            *cuda["driver_packages"],
            *(name.replace("{branch}", str(driver.branch)) for name in names),
        ],
    }
