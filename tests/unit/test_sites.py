"""The drivers of the commonest real sites, planned from facts like theirs."""

import pytest

from module_utils.plan import version_table
from tests.unit.readings import (
    GRACE,
    TABLE,
    connectx,
    drivers,
    function,
    gpus,
    module,
    node,
    plan,
    port,
    reasons,
    warnings,
)

V100, H100, GH200, B200, GB200, B300 = "1db4", "2330", "2342", "2901", "2941", "3182"
FREE_OF_16_GB = 12800  # beside Ubuntu's cloud image


def rented(number=1, gpu=V100, free=FREE_OF_16_GB, data_disk=False, **settings):
    reading = node(
        number,
        connectx("1017"),
        system="ubuntu 22.04",
        kernel="5.15.0-119-generic",
        gpus=gpus(gpu) if gpu else [],
        settings={"fabric_switches_ready": True, **settings},
    )
    for name, disk in reading["facts"]["disks"].items():
        if data_disk and name in ("prefix", "work"):
            disk["device"] = 2
        else:
            disk["free_mib"] = free
    return reading


def test_four_rented_nodes_without_a_gpu_fit_as_they_are():
    result = plan(*(rented(number, None) for number in (1, 2, 3, 4)))
    assert (reasons(result), warnings(result)) == ("", "")


def test_a_v100_on_a_16_gb_root_is_offered_a_larger_disk_or_the_cpu():
    [problem] = plan(rented())["problems"]
    assert "larger disk" in problem["remedy"] and "optireduce_pytorch: cpu" in problem["remedy"]


def test_on_a_small_root_the_toolkit_gives_way_and_says_so():
    result = plan(*(rented(number, data_disk=True) for number in (1, 2, 3, 4)))
    assert reasons(result) == ""
    assert "CUDA 12.9 and cuDNN from NVIDIA's repository is left out" in warnings(result)
    for own in result["hosts"].values():
        assert [each["name"] for each in own["drivers"]["requests"]] == ["rdma", "cuda-driver"]
        assert own["drivers"]["toolkit"]["request"] is None
        assert own["trains_on_gpus"]


@pytest.mark.parametrize("free", [5000, 9000, FREE_OF_16_GB, 20000])
@pytest.mark.parametrize("settings", [{}, {"cuda_toolkit_version": "12.9"}])
def test_each_remedy_for_a_full_disk_is_enough_by_itself(free, settings):
    for problem in plan(rented(free=free, **settings))["problems"]:
        ways = problem["remedy"].split(", or ")
        lacking = int(ways[0].split()[1])
        assert reasons(plan(rented(free=free + lacking, **settings))) == ""
        assert reasons(plan(rented(free=free + lacking - 1, **settings))) != ""
        for way in ways[1:]:
            words = way.split()
            change = {"data_disk": True} if "larger" in way else {words[1][:-1]: words[2]}
            assert reasons(plan(rented(free=free, **{**settings, **change}))) == "", way


def test_a_toolkit_that_was_asked_for_does_not_give_way():
    refused = reasons(plan(rented(data_disk=True, cuda_toolkit_version="12.9")))
    assert "MiB are needed. Free" in refused and "cuda_toolkit_source: none" in refused


def test_nothing_that_a_v100_gets_has_dropped_it():
    own = plan(rented(free=50000))["hosts"]["node1"]
    assert own["drivers"]["driver"]["request"]["packages"] == {"cuda-drivers": "580.*"}
    assert own["drivers"]["toolkit"]["request"]["packages"] == {
        "cuda-toolkit-12-9": "",
        **{f"libcudnn9{part}-cuda-12": "9.10.*" for part in ("", "-dev", "-headers")},
    }
    refused = reasons(plan(rented(free=50000, cuda_cudnn_version="9.11.0.98")))
    assert (
        'dropped the GPU of compute capability 7.0. This works: cuda_cudnn_version: "9.10"'
        in refused
    )


def test_ubuntu_22_04_gets_the_compiler_of_its_later_kernels():
    rdma, driver, _ = drivers(rented(free=50000))["requests"]
    assert "gcc-12" in rdma["support"] and "gcc-12" in driver["support"]


@pytest.mark.parametrize("lock", ["cuda-12", "toolkit"])
def test_the_locked_cudnn_still_has_volta(lock, project):
    last = TABLE["cuda"]["architectures"]["70"]["cudnn"]
    assert f"/libcudnn-{last}." in (project / f"files/conda/{lock}.lock").read_text()


def card(name, address, slot, kind="ether", **changes):
    own = connectx("1021", address=f"0000:{slot:02x}:00.0", infiniband=kind == "infiniband")
    return port(
        name, address, slot, **{**own, "type": kind, "rdma_devices": [f"mlx5_{slot}"], **changes}
    )


def hgx(storage=None, gpu=H100, rails=None, has_driver=True, facts=None, **settings):
    """Eight rails on /31 links, and an InfiniBand card for Lustre."""
    rails = rails or [card(f"rail{each}", f"198.18.{each}.1/31", 0x18 + each) for each in range(8)]
    loaded = module("570.148.08")
    driver = {
        "gpu_driver": {"version": "570.148.08", "architectures": [90] * 8},
        "modules": {"nvidia": (loaded, loaded)},
        "dkms": {"rdma": None, "nvidia": "nvidia-srv/570.148.08"},
        "packages": {
            "nvidia-dkms-570-server-open": "570.148.08",
            "nvidia-fabricmanager-570": "570",
        },
    }
    reading = node(
        1,
        rails[0],
        [*rails[1:], card("ibs9", "203.0.113.1/24", 0x90, "infiniband")],
        settings,
        **{
            "system": "ubuntu 24.04",
            "gpus": gpus(*[gpu] * 8),
            "nvswitches": 4 * (gpu == H100),
            **(driver if has_driver else {}),
            **(facts or {}),
        },
    )
    reading["facts"]["rdma"]["storage"] = storage or {}
    return reading


DRIVERS = {"parts": ["rdma", "cuda"]}


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("ko2iblnd", "Lustre"),
        ("rpcrdma", "NFS over RDMA"),
        ("nvme_rdma", "NVMe"),
        ("newfs", "a user"),
    ],
)
def test_storage_over_rdma_keeps_the_stack_that_it_was_built_for(name, title):
    reading = hgx({name: True, "ib_iser": False})
    chosen = drivers(reading, **DRIVERS)
    assert [each["name"] for each in chosen["requests"]] == ["cuda-toolkit"]
    assert (chosen["rdma"]["summary"], chosen["restart"]["how"]) == ("the distribution's", "none")
    assert (chosen["driver"]["action"], chosen["driver"]["gpudirect"]) == ("keep", "dmabuf")
    assert f"would stop {title}" in warnings(plan(reading, **DRIVERS))
    for asked in ({"mlnx_ofed_stack": "doca"}, {"mlnx_ofed_sha256": "a" * 64}):
        refused = reasons(plan(hgx({name: True}, **asked), **DRIVERS))
        assert f"({name})" in refused and refused.endswith("This works: mlnx_ofed_stack: inbox.")


def test_with_no_storage_in_use_ofed_comes_and_ubuntus_driver_is_rebuilt_for_it():
    reading = hgx({"rpcrdma": False})
    chosen = drivers(reading, **DRIVERS)
    assert [each["name"] for each in chosen["requests"]][:2] == ["rdma", "cuda-rebuild"]
    assert chosen["driver"]["gpudirect"] == "peermem"
    assert "nothing uses NFS over RDMA (rpcrdma) now" in warnings(plan(reading, **DRIVERS))


NEWER = {"kernels": ["6.8.0-45-generic", "6.8.0-90-generic"]}
NO_DKMS = {"dkms": {"rdma": None, "nvidia": None}}


@pytest.mark.parametrize(("facts", "parts"), [(NO_DKMS, ["rdma", "cuda"]), ({}, ["rdma"])])
def test_no_reboot_starts_a_kernel_that_has_no_gpu_driver(facts, parts):
    words = "a reboot will start kernel 6.8.0-90-generic, which lacks NVIDIA's driver"
    assert words in reasons(
        plan(hgx(facts={**NEWER, **facts}, cluster_allow="reboot"), parts=parts)
    )
    waiting = plan(hgx(facts={**NEWER, **facts}), parts=parts)
    assert reasons(waiting) == "" and words in warnings(waiting)
    reloaded = plan(hgx(facts={**NEWER, **facts}, cluster_allow="link_flap"), parts=parts)
    assert words not in reasons(reloaded) + warnings(reloaded)


def test_a_reboot_goes_ahead_if_the_run_builds_the_driver_for_the_next_kernel():
    chosen = drivers(hgx(facts=NEWER, cluster_allow="reboot"), **DRIVERS)
    assert (chosen["driver"]["action"], chosen["restart"]["how"]) == ("rebuild", "reboot")


def test_a_reboot_for_the_gpus_minds_the_rdma_driver_and_the_storage():
    ofed = module("24.10-3.2.5")
    facts = {**NEWER, "gpus": gpus(H100, driver="nouveau"), "modules": {"mlx5_core": (ofed, ofed)}}
    reading = hgx({"ko2iblnd": True}, has_driver=False, facts=facts, cluster_allow="reboot")
    result = plan(reading, parts=["cuda"])
    assert "6.8.0-90-generic, which lacks the vendor's RDMA driver" in reasons(result)
    assert "6.8.0-90-generic, and it uses Lustre (ko2iblnd)" in warnings(result)


def blackwell(gpu=B200, **settings):
    """Its rails have come as InfiniBand, and find no link on their Ethernet cables."""
    rails = [card(f"ib{each}", None, 0x18 + each, "infiniband", up=False) for each in range(2)]
    reading = hgx(gpu=gpu, rails=rails, has_driver=False, **settings)
    bridges = [f"0000:05:00.{each}" for each in range(4)]
    unseen = "0000:91:00.0"  # storage again, with no IPoIB
    reading["facts"]["pci_nics"] += [
        function("15b3", "1021", "mlx5_core", each, infiniband=True) for each in (*bridges, unseen)
    ]
    reading["facts"].update(nvswitch_bridges=bridges, linked_nics=[*bridges, unseen])
    return reading


def test_a_link_type_reaches_neither_the_storage_cards_nor_the_nvswitches_bridge():
    reading = blackwell(mlnx_ofed_firmware={"link_type": "ethernet"})
    assert list(drivers(reading, **DRIVERS)["firmware"]) == ["0000:18:00.0", "0000:19:00.0"]
    said = warnings(plan(reading, **DRIVERS))
    assert "ibs9 is in use as InfiniBand, so its firmware is left alone" in said
    assert "0000:91:00.0 is in use as InfiniBand" in said


@pytest.mark.parametrize(
    ("ports", "outcome"),
    [
        (["ibs9", "18:00.0"], ["0000:18:00.0", "0000:90:00.0"]),
        ("0000:91:00.0", ["0000:91:00.0"]),
        (["0000:05:00.1"], "leads to the NVSwitches"),
        (["ib7"], "'ib7', which is no ConnectX port here"),
    ],
)
def test_the_ports_to_set_can_be_named(ports, outcome):
    result = plan(blackwell(mlnx_ofed_firmware={"link_type": "eth", "ports": ports}), **DRIVERS)
    if isinstance(outcome, str):
        assert outcome in reasons(result)
    else:
        assert list(result["hosts"]["node1"]["drivers"]["firmware"]) == outcome


def test_dcbx_is_set_on_the_named_rails_alone():
    reading = hgx(mlnx_ofed_firmware={"dcbx": "firmware"}, fabric_rails="rail0, 198.18.1.0/24")
    assert list(drivers(reading, **DRIVERS)["firmware"]) == ["0000:18:00.0", "0000:19:00.0"]


@pytest.mark.parametrize(
    "reading",
    [
        blackwell("3fff"),  # a board that no table knows yet
        *(hgx(gpu=each, has_driver=False) for each in (B200, "2909", B300)),
    ],
)
def test_nvswitches_that_are_not_on_the_bus_get_their_managers(reading):
    driver = drivers(reading, **DRIVERS)["driver"]
    assert driver["request"]["packages"] == {
        "nvidia-open": "580.*",
        "nvidia-fabricmanager": "580.*",
    }
    assert {"nvlsm", "infiniband-diags"} <= set(driver["request"]["support"])
    assert "ib_umad" in driver["modules"]


def test_a_driver_of_ours_that_lacks_its_fabric_manager_is_completed():
    facts = {"packages": {"nvidia-dkms-570-open": "570.148.08"}}
    reading = hgx(gpu=B300, facts=facts, cluster_allow="reboot")
    assert drivers(reading, **DRIVERS)["driver"]["action"] != "install"
    reading["facts"]["ledger"]["holds"] = {"cuda-driver": ["nvidia-dkms-570-open"]}
    assert "nvidia-fabricmanager" in drivers(reading, **DRIVERS)["driver"]["request"]["packages"]


def rocky(kernel="5.14.0-427.13.1.el9_4.x86_64", facts=None, **settings):
    given = {"system": "rocky 9", "point_release": "9.8", "gpus": gpus(H100), **(facts or {})}
    return node(1, connectx("1021"), settings=settings, kernel=kernel, **given)


def test_a_rocky_that_is_behind_looks_for_its_own_kernels_headers():
    rdma, driver, _ = drivers(rocky(), **DRIVERS)["requests"]
    for request in (rdma, driver):
        assert "kernel-devel-5.14.0-427.13.1.el9_4.x86_64" in request["support"]
        spares = [each["url"] for each in request["repositories"] if each.get("spare")]
        assert spares[0].endswith("/vault/rocky/9.4/AppStream/x86_64/os")
    assert rdma["repositories"][-1]["leads"]


@pytest.mark.parametrize(
    ("system", "version", "key"),
    [
        ("rocky 9", "", "public_keys/nvidia-doca-rpm-gpg-public-key.asc"),
        ("rocky 9", "3.2.1", "doca/GPG-KEY-Mellanox.pub"),
        ("ubuntu 24.04", "3.2.1", "public_keys/nvidia-doca-debian-gpg-public-key.gpg"),
    ],
)
def test_doca_has_the_key_that_signs_that_version(system, version, key):
    reading = rocky(facts={"system": system}, mlnx_ofed_stack="doca", mlnx_ofed_version=version)
    assert drivers(reading, **DRIVERS)["rdma"]["request"]["repositories"][-1]["key"].endswith(key)


def test_doca_is_chosen_by_the_release_of_the_kernel_and_a_later_one_names_its_row():
    current, later = "5.14.0-687.5.3.el9_8.x86_64", "5.14.0-750.1.1.el9_9.x86_64"
    assert drivers(rocky(current), **DRIVERS)["rdma"]["version"] == "3.2.3"
    refused = reasons(plan(rocky(current, mlnx_ofed_version="3.2.1"), **DRIVERS))
    assert "too old for the kernel of 9.8" in refused and "mlnx_ofed_version: 3.2.3" in refused
    assert drivers(rocky(later), **DRIVERS)["rdma"]["summary"] == "the distribution's"
    assert 'shorttail_versions.rdma.doca.newest_release."3.2.3"' in warnings(plan(rocky(later)))
    table = version_table.extended(TABLE, {"rdma": {"doca": {"newest_release": {"3.2.3": "9.9"}}}})
    assert drivers(rocky(later), table=table, **DRIVERS)["rdma"]["version"] == "3.2.3"


def grace(gpu=GH200, system="ubuntu 24.04", kernel="6.8.0-1040-nvidia-64k", facts=None, **settings):
    given = {**GRACE, "system": system, "kernel": kernel, "gpus": gpus(gpu), **(facts or {})}
    return node(1, connectx("a2dc"), settings=settings, **given)


@pytest.mark.parametrize(
    ("reading", "headers", "places"),
    [
        (
            grace(),
            "linux-headers-6.8.0-1040-nvidia-64k",
            ["ubuntu24.04/arm64-sbsa", "ubuntu2404/sbsa"],
        ),
        (
            grace(system="rocky 9", kernel="5.14.0-570.12.1.el9_6.aarch64+64k"),
            "kernel-64k-devel-5.14.0-570.12.1.el9_6.aarch64",
            ["rhel9/arm64-sbsa", "rhel9/sbsa", "Everything/aarch64", "AppStream/aarch64/os"],
        ),
    ],
)
def test_grace_hopper_gets_the_packages_for_arm_and_its_64k_kernel(reading, headers, places):
    chosen = drivers(reading, **DRIVERS)
    urls = {each["url"] for request in chosen["requests"] for each in request["repositories"]}
    assert [place for place in places if not any(url.endswith(place) for url in urls)] == []
    assert "x86" not in str(chosen["requests"]).replace("(x86_64|aarch64", "")
    assert headers in chosen["driver"]["request"]["support"]
    assert ("(open)" in chosen["driver"]["summary"], chosen["driver"]["shares_memory"]) == (
        True,
        True,
    )
    assert warnings(plan(reading, **DRIVERS)) == ""


@pytest.mark.parametrize("gpu", [GB200, "31c2"])
def test_grace_blackwell_gets_imex_and_no_fabric_manager(gpu):
    reading = grace(facts={"gpus": gpus(*[gpu] * 4)})
    packages = drivers(reading, **DRIVERS)["driver"]["request"]["packages"]
    assert packages == {"nvidia-open": "580.*", "nvidia-imex": "580.*"}
    assert "nodes_config.cfg" in warnings(plan(reading, **DRIVERS))


def test_what_cannot_work_on_a_grace_is_refused_and_small_pages_draw_a_word():
    assert "needs the open kernel modules. This works:" in reasons(
        plan(grace(cuda_driver_modules="proprietary"), **DRIVERS)
    )
    mirror = {"cuda": {"url": "https://m.example/compute/cuda/repos/{system}/x86_64"}}
    result = plan(
        grace(cuda_driver_source="nvidia"), table=version_table.extended(TABLE, mirror), **DRIVERS
    )
    assert "is for x86_64, so write {processor} there" in reasons(result)
    tarball = grace(
        system="ubuntu 22.04",
        kernel="5.15.0-1",
        mlnx_ofed_method="tarball",
        mlnx_ofed_version="5.8",
    )
    assert "no hash is known" in reasons(plan(tarball, **DRIVERS))
    assert "advises 64 KiB" in warnings(plan(grace(facts={"page_kib": 4}), **DRIVERS))
