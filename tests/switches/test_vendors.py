"""Our output, judged by the vendors' own schema and renderer."""

import json
import re
import shutil
import subprocess

import pyavd
import pytest

from tests.switches.bench import offline, parsed

INTENTS = [
    {},
    {"profile": "lossy"},
    {"trust": "pcp", "cable_length": "30m", "ecn": {"min": 37500, "max": "1MB", "probability": 7}},
    {
        "classes": {
            "storage": {"dscp": 10, "priority": 4, "share": 10, "lossless": True, "ecn": True}
        },
        "default": {"share": 10},
    },
]
MODULES = {
    "DSCP_TO_TC_MAP": ("dscp-tc-map", "dscp", "tc"),
    "DOT1P_TO_TC_MAP": ("dot1p-tc-map", "dot1p", "tc"),
    "TC_TO_QUEUE_MAP": ("tc-queue-map", "tc", "qindex"),
    "TC_TO_PRIORITY_GROUP_MAP": ("tc-priority-group-map", "tc", "pg"),
    "MAP_PFC_PRIORITY_TO_QUEUE": ("pfc-priority-queue-map", "pfc_priority", "qindex"),
    "CABLE_LENGTH": ("cable-length", "port", "length"),
}
KEYS = {
    "PORT_QOS_MAP": ["ifname"],
    "PFC_WD": ["ifname"],
    "QUEUE": ["ifname", "qindex"],
    "BUFFER_PG": ["port", "pg_num"],
}
NUMBERS = {"speed", "mtu", "tc", "weight", "detection_time", "restoration_time", "dynamic_th"}


def typed(row):
    return {
        name: int(value)
        if name in NUMBERS
        else value == "true"
        if name.startswith("wred_") and name.endswith("_enable")
        else value
        for name, value in row.items()
    }


def as_yang(config):
    document = {}
    for table, rows in config.items():
        module, *pair = MODULES.get(
            table, ["pfcwd" if table == "PFC_WD" else table.lower().replace("_", "-")]
        )
        listed = [
            {
                "name": key,
                table: [typed(dict(zip(pair, each, strict=True))) for each in row.items()],
            }
            if pair
            else {**dict(zip(KEYS.get(table, ["name"]), key.split("|"), strict=True)), **typed(row)}
            for key, row in rows.items()
        ]
        document[f"sonic-{module}:sonic-{module}"] = {table: {f"{table}_LIST": listed}}
    return {
        **document,
        "sonic-device_metadata:sonic-device_metadata": {
            "DEVICE_METADATA": {"localhost": {"buffer_model": "traditional"}}
        },
    }


@pytest.fixture
def yanglint(reference, tmp_path):
    assert shutil.which("yanglint"), "`make test` installs yanglint"

    def run(config):
        (tmp_path / "config.json").write_text(json.dumps(as_yang(config)))
        models = reference / "sonic-yang/models"
        command = [
            "yanglint",
            "-i",
            "-t",
            "config",
            "-p",
            models,
            *sorted(models.glob("*.yang")),
            tmp_path / "config.json",
        ]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("intent", INTENTS)
def test_sonic_passes_its_yang_models(yanglint, intent):
    ports = {"Ethernet0": "100G", "Ethernet8": "400G"}
    config = json.loads(
        offline("sonic", "rendered", intent=intent, ports=ports, mtu=9200)["rendered"]
    )
    for port in ports:
        config["PORT"][port].update(lanes=port[8:], speed="100000")
    done = yanglint(config)
    assert done.returncode == 0, done.stderr
    del config["SCHEDULER"]["SHORTTAIL_STRICT"]
    assert "SHORTTAIL_STRICT" in yanglint(config).stderr


def test_sonic_still_passes_them_after_a_patch_of_a_stock_configuration(yanglint, bench):
    leaf = bench("sonic")
    leaf.act()
    config = {
        table: rows
        for table, rows in leaf.config().items()
        if table not in ("DEVICE_METADATA", "SNMP_COMMUNITY", "DHCP_SERVER")
    }
    done = yanglint(config)
    assert done.returncode == 0, done.stderr


def avd_queue(number, share, ecn=None):
    queue = (
        {"id": number, "priority": "no priority", "bandwidth_percent": share}
        if share
        else {"id": number, "priority": "priority strict"}
    )
    return (
        {**queue, "random_detect": {"ecn": {"threshold": {**ecn, "weight": 0}}}} if ecn else queue
    )


@pytest.mark.parametrize(
    ("intent", "trust", "lossless", "queues"),
    [
        (
            INTENTS[0],
            "dscp",
            [3],
            [
                avd_queue(1, 20),
                avd_queue(
                    3, 50, {"units": "kbytes", "min": 150, "max": 1500, "max_probability": 100}
                ),
            ],
        ),
        (
            INTENTS[1],
            "dscp",
            [],
            [
                avd_queue(1, 20),
                avd_queue(
                    3, 50, {"units": "kbytes", "min": 150, "max": 1500, "max_probability": 100}
                ),
            ],
        ),
        (
            INTENTS[2],
            "cos",
            [3],
            [
                avd_queue(1, 20),
                avd_queue(
                    3, 50, {"units": "bytes", "min": 37500, "max": 1000000, "max_probability": 7}
                ),
            ],
        ),
    ],
)
def test_eos_agrees_with_pyavd(intent, trust, lossless, queues):
    """The same design, written in AVD's model, gives the same lines in the same blocks."""
    profile = {
        "name": "SHORTTAIL-100G",
        "trust": trust,
        "uc_tx_queues": sorted(
            [*queues, avd_queue(2, 30), avd_queue(6, 0)], key=lambda each: each["id"]
        ),
    }
    design = {
        "qos_profiles": [profile],
        "ethernet_interfaces": [
            {"name": "Ethernet1/1", "mtu": 9214, "service_profile": "SHORTTAIL-100G"}
        ],
    }
    if trust == "dscp":
        strangers = " 24 25 27 28 29 30 31" * bool(lossless)
        design["qos"] = {
            "map": {
                "dscp": [
                    f"0 1 2 3 4 5 6 7{strangers} to traffic-class 1",
                    *(f"{dscp} to traffic-class {dscp // 8}" for dscp in (16, 26, 48)),
                ]
            }
        }
    if lossless:
        profile["priority_flow_control"] = {
            "enabled": True,
            "priorities": [{"priority": each, "no_drop": True} for each in lossless],
            "watchdog": {"enabled": True},
        }
        design["priority_flow_control"] = {
            "watchdog": {
                "action": "drop",
                "timeout": "0.20",
                "polling_interval": "0.100",
                "recovery_time": "0.40",
            }
        }
    assert pyavd.validate_structured_config(design).validated_data is not None
    theirs, ours = (
        pyavd.get_device_config(design),
        offline("eos", "rendered", intent=intent, ports="Et1/1")["rendered"],
    )

    def blocks(text):
        return sorted(
            re.sub(r"(?m)^ *!.*\n", "", each)
            for each in re.findall(r"(?m)^(?:qos|interface|priority).*\n(?: .*\n)*", text)
        )

    assert blocks(ours) == blocks(theirs)
    assert parsed("eos", theirs) == parsed("eos", ours)
