"""Which driver, toolkit and PyTorch a host gets, and what becomes of the original's variables."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from module_utils.plan import gpus as chips
from module_utils.plan import version_table
from tests.unit.readings import (
    TABLE,
    connectx,
    drivers,
    gpus,
    module,
    node,
    plan,
    reasons,
    warnings,
)
from tests.unit.test_rdma_plan import KERNELS, LOCKED

P100, V100, T4, A30, L40, H100, B200, RTX5090 = (
    "15f8",
    "1db4",
    "1eb8",
    "20b7",
    "26b5",
    "2330",
    "2901",
    "2b85",
)
ORIGINAL = {
    "cuda_version": "11.7.0-1",
    "nvidia_version": 560,
    "cuda_keyring_deb": None,
    "cudnn_version": "8.5.0.96-1+cuda11.7",
    "ofed_version": "5.4-3.7.7.0",
    "conda_version": None,
    "python_version": "3.9.19",
    "dpdk_version": "v20.11",
    "os_distro": None,
}


def server(gpu=H100, system="ubuntu 22.04", facts=None, **settings):
    given = {"kernel": KERNELS[system], "point_release": "9.6", "gpus": gpus(gpu), **(facts or {})}
    return node(1, system=system, settings={"fabric_switches_ready": True, **settings}, **given)


def working(version, proprietary=True, architecture=90, **more):
    found = module(version, proprietary=proprietary)
    return {
        "gpu_driver": {"version": version, "architectures": [architecture]},
        "modules": {"nvidia": (found, found)},
        "packages": {"nvidia-dkms-550": version},
        **more,
    }


@pytest.mark.parametrize(
    ("device", "architecture"),
    [
        (P100, 60),
        (V100, 70),
        (T4, 75),
        (A30, 80),
        ("2236", 86),
        (L40, 89),
        (H100, 90),
        (B200, 100),
        (RTX5090, 120),
        ("3fff", None),
    ],
)
def test_a_gpu_is_known_before_it_has_a_driver(device, architecture):
    assert chips.architecture_of(device, TABLE) == architecture


@pytest.mark.parametrize(
    ("system", "gpu", "packages", "toolkit"),
    [
        ("ubuntu 22.04", H100, {"nvidia-open": "580.*"}, "CUDA 12.9 and cuDNN from NVIDIA's"),
        ("ubuntu 24.04", V100, {"cuda-drivers": "580.*"}, "CUDA 12.9 and cuDNN from NVIDIA's"),
        (
            "debian 12",
            RTX5090,
            {"nvidia-driver-cuda": "580.*", "nvidia-kernel-open-dkms": "580.*"},
            "CUDA 12.9",
        ),
        (
            "debian 13",
            H100,
            {"nvidia-kernel-open-dkms": "595.*"},
            "CUDA 12.9 and cuDNN from conda-forge",
        ),
        (
            "debian 13",
            V100,
            {"nvidia-kernel-dkms": "550.*"},
            "CUDA 12.9 and cuDNN from conda-forge",
        ),
        ("rocky 9", A30, {"kmod-nvidia-open-dkms": "580.*"}, "CUDA 12.9 and cuDNN from NVIDIA's"),
        ("rhel 9", V100, {"kmod-nvidia-latest-dkms": "580.*"}, "CUDA 12.9 and cuDNN from NVIDIA's"),
    ],
)
def test_a_bare_gpu_gets_a_driver_a_toolkit_and_a_pytorch_that_fit(system, gpu, packages, toolkit):
    planned = plan(server(gpu, system))["hosts"]["node1"]
    assert packages.items() <= planned["drivers"]["driver"]["request"]["packages"].items()
    assert planned["drivers"]["toolkit"]["summary"].startswith(toolkit)
    assert planned["releases"]["conda"]["lock"].endswith("cuda-12.lock")
    assert "python3.13" in planned["paths"]["site_packages"]
    assert "hadamard" in planned["releases"]


@given(
    st.sampled_from(sorted(KERNELS)),
    st.sampled_from([V100, T4, A30, L40, H100, B200, RTX5090]),
    st.sampled_from(["", "470", "535", "570", "590", "595"]),
    st.sampled_from(["auto", "open", "proprietary"]),
    st.sampled_from(["auto", "nvidia", "distribution"]),
    st.sampled_from(["", "11.7", "12.4", "13.1"]),
    st.sampled_from(["auto", "nvidia", "distribution", "conda-forge"]),
)
def test_a_combination_that_is_said_to_work_does(
    system, gpu, version, modules, source, toolkit, toolkit_source
):
    settings = {
        "cuda_driver_version": version,
        "cuda_driver_modules": modules,
        "cuda_driver_source": source,
        "cuda_toolkit_version": toolkit,
        "cuda_toolkit_source": toolkit_source,
    }
    for _ in range(2):  # the driver first, and then the toolkit for that driver
        for problem in plan(server(gpu, system, **settings))["problems"]:
            words = problem["remedy"].partition("This works: ")[2].replace('"', "").split()
            assert words, problem
            settings.update(
                {name[:-1]: value for name, value in zip(words[::3], words[1::3], strict=True)}
            )
    assert reasons(plan(server(gpu, system, **settings))) == ""


@pytest.mark.parametrize(
    ("reading", "words"),
    [
        (
            server(cuda_toolkit_version="11.7"),
            "CUDA 11.7 cannot compile for a GPU of compute capability 9.0, which needs 11.8 or later",
        ),
        (server(V100, cuda_toolkit_version="13.0"), "which needs 12.9 or earlier"),
        (
            server(A30, "ubuntu 24.04", cuda_toolkit_version="12.3"),
            "accepts gcc 12 at most, and this system has 13",
        ),
        (
            server(cuda_driver_version="570", cuda_toolkit_version="13.0"),
            "CUDA 13.0 needs driver 580 or later, not 570",
        ),
        (server(V100, cuda_driver_modules="open"), "needs the proprietary kernel modules"),
        (server(B200, cuda_driver_version="560"), "which needs 570 or later"),
        (server(P100), "compute capability 6.0, and PyTorch and the Hadamard kernel need 7.0"),
        (server(facts={"security": LOCKED}), "Secure Boot does not trust"),
        (
            server(system="debian 12", facts={"nvswitches": 4}, cuda_driver_source="distribution"),
            "need the fabric manager",
        ),
        (
            server(
                facts={"repositories": ["https://m.example/compute/cuda/repos/ubuntu2004/x86_64"]},
                cuda_driver_source="nvidia",
            ),
            "which is for another system",
        ),
        (
            server(cuda_toolkit_source="distribution", system="debian 12"),
            "depends on the distribution's driver",
        ),
        (server(cuda_cudnn_version="8.5.0.96-1+cuda11.7"), "is not for CUDA 12.9"),
        (
            server(cuda_gpudirect="peermem"),
            "peermem needs MLNX_OFED or DOCA-OFED. This works: cuda_gpudirect: dmabuf",
        ),
        (server(V100, cuda_gpudirect="dmabuf"), "needs the open kernel modules"),
        (server(cuda_driver_version="$(reboot)"), "cuda_driver_version is '$(reboot)'"),
        (
            server(facts=working("470.256.02")),
            "the installed driver 470.256.02 (proprietary) is too old",
        ),
        (
            server(facts=working("550.54.14", driver_from_runfile=True), cuda_driver_version="580"),
            "nvidia-uninstall",
        ),
    ],
)
def test_a_conflict_is_named(reading, words):
    assert words in reasons(plan(reading))


@pytest.mark.parametrize(
    ("reading", "words"),
    [
        (server("3fff"), "does not know the GPU with 10de:3fff"),
        (server(cuda_driver_version="610"), "does not know driver 610"),
        (server(cuda_toolkit_version="13.3"), "does not know CUDA 13.3"),
        (
            server(V100, facts={"fabric": connectx()}, mlnx_ofed_stack="inbox"),
            "there will be no GPUDirect RDMA",
        ),
        (server(facts={"fabric": connectx(), "acs_bridges": ["0000:02:08.0"]}), "ACS is on"),
    ],
)
def test_what_the_table_does_not_know_is_a_warning(reading, words):
    result = plan(reading)
    assert (reasons(result), words in warnings(result)) == ("", True)


def test_no_gpu_and_a_driver_that_fits_are_normal():
    assert drivers(node(1))["requests"] == []
    there = drivers(
        server(facts=working("550.54.14", cuda_toolkit={"version": "12.4", "home": "/x"}))
    )
    assert (there["requests"], there["pending"], there["driver"]["sets_up"]) == ([], [], False)


def test_a_toolkit_beside_someone_elses_driver_matches_it_and_cannot_touch_it():
    [request] = drivers(server(facts=working("550.54.14")))["requests"]
    assert next(iter(request["packages"])) == "cuda-toolkit-12-4"
    assert ("cuda-drivers*" in request["forbidden"], request["repositories"][0]["priority"]) == (
        True,
        50,
    )


def test_ofed_comes_first_and_an_older_driver_is_rebuilt_for_it():
    facts = working(
        "550.54.14", fabric=connectx(), dkms={"rdma": None, "nvidia": "nvidia/550.54.14"}
    )
    chosen = drivers(server(facts=facts))
    assert [request["name"] for request in chosen["requests"]] == [
        "rdma",
        "cuda-rebuild",
        "cuda-toolkit",
    ]
    assert chosen["driver"]["gpudirect"] == "peermem"


@pytest.mark.parametrize(
    ("system", "version", "name"),
    [
        ("ubuntu 22.04", "570", "nvidia-fabricmanager-570"),
        ("rocky 9", "570", "nvidia-fabric-manager"),
        ("debian 12", "580.65.06", "nvidia-fabricmanager"),
    ],
)
def test_nvswitches_get_the_fabric_manager_of_the_drivers_version(system, version, name):
    driver = drivers(server(system=system, facts={"nvswitches": 4}, cuda_driver_version=version))[
        "driver"
    ]
    assert len(set(driver["request"]["packages"].values())) == 1
    assert name in driver["request"]["packages"]
    assert "nvidia-fabricmanager" in driver["services"]


def test_pytorch_is_the_newest_build_that_every_driver_runs():
    newer = {
        "lock": "files/conda/linux-64.lock",
        "version": "2.14.1",
        "python": "3.12",
        "cuda": "13.0",
    }
    table = version_table.extended(TABLE, {"pytorch_for_gpus": {"cuda-13": newer}})

    def builds(second):
        hosts = plan(server(), {**second, "name": "node2"}, parts=["cuda"], table=table)["hosts"]
        return {each["pytorch"] for each in hosts.values()}

    assert builds(server()) == builds(node(2)) == {"2.14.1 for CUDA 13.0"}
    assert (
        builds(server(facts=working("550.54.14")))
        == builds(server(V100))
        == {"2.10.0 for CUDA 12.9"}
    )


def test_the_originals_values_are_used_on_the_machine_that_they_were_for():
    reading = server(
        A30, facts={"fabric": connectx()}, original=ORIGINAL, conda_dir="/opt/anaconda3"
    )
    chosen = drivers(reading)
    assert chosen["driver"]["request"]["packages"] == {"nvidia-open": "560.*"}
    assert chosen["toolkit"]["request"]["packages"] == {
        "cuda-toolkit-11-7": "11.7.0-1",
        "libcudnn8": "8.5.0.96-1+cuda11.7",
        "libcudnn8-dev": "8.5.0.96-1+cuda11.7",
    }
    passed_over = [each["cause"].split()[0] for each in plan(reading)["cautions"]]
    assert sorted(passed_over) == [
        "conda_dir",
        "conda_version",
        "cuda_keyring_deb",
        "ofed_version",
        "os_distro",
        "python_version",
    ]


@pytest.mark.parametrize("system", KERNELS)
@pytest.mark.parametrize("facts", [{}, {"gpus": []}, {"gpus": gpus(B200)}, working("550.54.14")])
def test_the_originals_values_never_stop_a_run(system, facts):
    result = plan(server(system=system, facts={"fabric": connectx(), **facts}, original=ORIGINAL))
    assert reasons(result) == ""
    assert "cuda_version (11.7.0-1) cannot be used: " in warnings(result)
    assert not result["hosts"]["node1"]["drivers"]["driver"]["replaces_loaded"]
