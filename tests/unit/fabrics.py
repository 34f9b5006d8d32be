"""Simulated fabrics with planted faults, and the probes that they would give."""

import json
import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    scope: str
    where: tuple
    kind: str = "down"
    way: str = ""  # "from" or "to", for a port that fails one way


def cabling(nodes, rails, per_leaf):
    return {
        f"node{node}/eth{rail}": f"leaf{rail}-{node // per_leaf}"
        for node in range(nodes)
        for rail in range(rails)
    }


def touches(fault, source, target, rail, switches):
    ends = {"from": [source], "to": [target], "": [source, target]}[fault.way]
    leaves = [switches[source], switches[target]]
    return {
        "port": fault.where[0] in ends,
        "node": fault.where[0] in [each.partition("/")[0] for each in ends],
        "switch": fault.where[0] in leaves,
        "link": leaves.count(fault.where[0]) == 1,
        "rail": fault.where[0] == f"rail{rail}",
        "pair": {source, target} == set(fault.where),
    }[fault.scope]


def probes(nodes, rails, faults=(), per_leaf=4, seed=0):
    switches, noise = cabling(nodes, rails, per_leaf), random.Random(seed)
    for rail in range(rails):
        ports = [f"node{node}/eth{rail}" for node in range(nodes)]
        for source, target in ((a, b) for a in ports for b in ports if a != b):
            kinds = {each.kind for each in faults if touches(each, source, target, rail, switches)}
            way = {"from": source, "to": target, "rail": rail}
            yield {**way, "bytes": 64, "ok": "down" not in kinds}
            if kinds & {"down", "mtu"}:
                yield {**way, "bytes": 4096, "ok": False}
            else:
                yield {
                    **way,
                    "bytes": 4096,
                    "ok": True,
                    "gbps": noise.uniform(93, 98) * (0.6 if kinds else 1),
                }


def text(listed):
    return "".join(f"{json.dumps(each)}\n" for each in ({"schema": 1}, *listed))
