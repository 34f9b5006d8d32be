---
# The version table: every download and every distribution package, in one place.
# An inventory extends or corrects it through shorttail_versions: see docs/versions.md.
schema: 1

sources:
  dpdk:
    version: 20.11.10
    upstream:
      url: https://fast.dpdk.org/rel/dpdk-20.11.10.tar.xz
      sha256: 60d1ccd072102dd032c7915f6664bf4124f50e712045b6a3c55e651cb75cd530
    debian:
      path: pool/main/d/dpdk/dpdk_20.11.10.orig.tar.xz
      sha256: 60d1ccd072102dd032c7915f6664bf4124f50e712045b6a3c55e651cb75cd530
  gloo:
    version: "5354032"
    git:
      url: https://github.com/facebookincubator/gloo.git
      commit: 5354032ea08eadd7fc4456477f7f7c6308818509
    debian:
      path: pool/main/g/gloo/gloo_0.0~git20231202.5354032.orig.tar.xz
      sha256: 66d6fadb7b07cfcff08f74ae2acfab504e780d6b7536ee74d2011718cda25030
  pytorch:
    version: 2.6.0
    git:
      url: https://github.com/pytorch/pytorch.git
      commit: 1eba9b3aa3c43f86f4a2c807ac8e12c4a7767340
    debian:
      path: pool/main/p/pytorch/pytorch_2.6.0+dfsg.orig.tar.xz
      sha256: 099a9601bc40d67656e75735c44abedb0fbe92d08817852ab7472eebb7e6ddff
  cpuinfo:
    version: 877328f
    git:
      url: https://github.com/pytorch/cpuinfo.git
      commit: 877328f188a3c7d1fa855871a278eb48d530c4c0
    debian:
      path: pool/main/c/cpuinfo/cpuinfo_0.0~git20250905.877328f.orig.tar.xz
      sha256: 557ca404a3836b9f335a3a06b65ff9fe9dbaaefab7fb5c0185f53d9f33615a10
  onnx:
    version: 1.17.0
    upstream:
      url: https://github.com/onnx/onnx/archive/refs/tags/v1.17.0.tar.gz
      sha256: 8d5e983c36037003615e5a02d36b18fc286541bf52de1a78f6cf9f32005a820e
    debian:
      path: pool/main/o/onnx/onnx_1.17.0.orig.tar.gz
      sha256: 8d5e983c36037003615e5a02d36b18fc286541bf52de1a78f6cf9f32005a820e
  kineto:
    version: 338140f
    git:
      url: https://github.com/pytorch/kineto.git
      commit: 338140f58a28d599da3434ced4fd2d75dd1a213d
    # Debian keeps a copy of this one and the next with its packaging of PyTorch.
    debian: &pytorch_packaging
      path: pool/main/p/pytorch/pytorch_2.6.0+dfsg-7.debian.tar.xz
      sha256: 3290d4e5168b6e44191882213f61ad41c134a912fe11a44364c2e74f81f68af0
  pocketfft:
    version: 9d3ab05
    git:
      url: https://github.com/mreineck/pocketfft.git
      commit: 9d3ab05a7fffbc71a492bc6a17be034e83e8f0fe
    debian: *pytorch_packaging
  micromamba:
    version: 2.9.0
    program: micromamba
    upstream:
      url: https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
      sha256: 366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
    conda:
      spec: micromamba=2.9.0=0
      sha256: 366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
  micromamba_aarch64:
    version: 2.9.0+aarch64
    program: micromamba
    upstream:
      url: https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-aarch64
      sha256: 9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7
    conda:
      spec: micromamba=2.9.0=0
      subdir: linux-aarch64
      sha256: 9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7

# The version in files/conda/linux-64.lock.
python: "3.12"

# PyTorch where there are GPUs. The one with the newest CUDA that every node's driver and GPUs can run is used.
pytorch_for_gpus:
  cuda-12:
    lock: files/conda/cuda-12.lock
    version: 2.10.0
    python: "3.13"
    cuda: "12.9"

# For `optireduce_pytorch: source`.
pytorch:
  python: "3.13" # in files/conda/source.lock
  # The submodules that conda-forge cannot stand for, each with a file by which its top is known.
  submodules:
    cpuinfo: include/cpuinfo.h
    kineto: libkineto/include/ActivityType.h
    onnx: onnx/onnx.in.proto
    pocketfft: pocketfft_hdronly.h

# What the nvcc in files/conda/nvcc.lock builds for, and the oldest driver that runs its output.
hadamard:
  architectures: [70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121]
  driver: 525

# The processors, as `uname -m` names them. `names` has each vendor's word for one, which fills {processor} in its URLs.
processors:
  x86_64:
    names: {cuda: x86_64, doca: x86_64, mlnx_ofed: x86_64, conda: linux-64}
  aarch64:
    names: {cuda: sbsa, doca: arm64-sbsa, mlnx_ofed: aarch64, conda: linux-aarch64}
    # In place of those under `dpdk`, which are x86's. `default` is DPDK's name for armv8-a with CRC.
    dpdk: {cpu: default, cpu_flags: [asimd, crc32]}
    micromamba: micromamba_aarch64
    # Python alone. PyTorch is the one that optireduce_packages names, and nvcc is the node's own.
    python_lock: files/conda/linux-aarch64.lock

# What each family of systems needs, by purpose. The systems below add their own names.
families:
  deb:
    rdma: [rdma-core, ibverbs-providers, ibverbs-utils, rdmacm-utils, infiniband-diags, perftest]
    dpdk: [libnuma1, libibverbs1, ibverbs-providers, ethtool]
    build: [g++, cmake, meson, ninja-build, pkg-config, patch, xz-utils, libnuma-dev, libibverbs-dev, libbpf-dev]
    conda: [ca-certificates]
    modules: [dkms, gcc, make, "linux-headers-{kernel}"]
    firmware: [mstflint]
    qos: [ethtool]
    holding: []
    ofed_installer: [perl, pciutils, lsof]
  rpm:
    rdma: [rdma-core, libibverbs, libibverbs-utils, librdmacm-utils, infiniband-diags, perftest]
    dpdk: [numactl-libs, libibverbs, libbpf, libxdp, tar, ethtool]
    build: [gcc-c++, cmake, meson, ninja-build, pkgconf-pkg-config, patch, xz, numactl-devel, rdma-core-devel,
            libbpf-devel, libxdp-devel]
    conda: [ca-certificates]
    modules: [dkms, gcc, make, "kernel-devel-{kernel}"]
    firmware: [mstflint]
    qos: [ethtool]
    holding: [python3-dnf-plugin-versionlock]
    ofed_installer: [autoconf, automake, gcc-gfortran, kernel-rpm-macros, libtool, lsof, patch, pciutils, perl, rpm-build,
                     tar, tcl, tk]

# `vendor_name` is the system in NVIDIA's networking downloads, and `rdma` the stacks that `auto` tries.
# `nvidia` and `distribution` say what those two offer for GPUs; the first driver branch that fits is used.
systems:
  debian 12:
    family: deb
    gcc: 12
    packages: &with_libxdp {dpdk: [libbpf1, libxdp1], build: [libxdp-dev]}
    vendor_name: debian12
    rdma: [mlnx_ofed, doca]
    nvidia:
      name: debian12
      key: 3bf863cc.pub
      fingerprints: &nvidia_key [EB693B3035CD5710E231E123A4B469963BF863CC]
      oldest_toolkit: "12.3"
      drivers: [580, 570, 575, 560, 565, 590]
      open: [nvidia-driver-cuda, nvidia-kernel-open-dkms]
      proprietary: [nvidia-driver-cuda, nvidia-kernel-dkms]
      extras: [nvidia-persistenced, nvidia-modprobe]
      fabric_manager: &fabric_manager {"0": "nvidia-fabricmanager-{branch}", "580": nvidia-fabricmanager}
    distribution:
      components: [contrib, non-free, non-free-firmware]
      toolkit: "11.8"
      drivers: [535]
      open: [nvidia-open-kernel-dkms, libcuda1, libnvidia-cfg1, nvidia-smi]
      proprietary: [nvidia-kernel-dkms, libcuda1, libnvidia-cfg1, nvidia-smi]
      extras: [nvidia-persistenced, nvidia-modprobe]
      fabric_manager: {}
  debian 13:
    family: deb
    gcc: 14
    packages: *with_libxdp
    vendor_name: debian13
    rdma: [doca]
    nvidia:
      name: debian13
      key: 8793F200.pub
      fingerprints: [02182E60104FCDC26EAE1B8597A5D4CB8793F200]
      oldest_toolkit: "13.1"
      drivers: [595, 590]
      open: [nvidia-driver-cuda, nvidia-kernel-open-dkms]
      proprietary: [nvidia-driver-cuda, nvidia-kernel-dkms]
      extras: [nvidia-persistenced, nvidia-modprobe]
      fabric_manager: *fabric_manager
    distribution:
      components: [contrib, non-free, non-free-firmware]
      toolkit: "12.4"
      drivers: [550]
      open: [nvidia-open-kernel-dkms, libcuda1, libnvidia-cfg1, nvidia-smi]
      proprietary: [nvidia-kernel-dkms, libcuda1, libnvidia-cfg1, nvidia-smi]
      extras: [nvidia-persistenced, nvidia-modprobe]
      fabric_manager: {}
  ubuntu 22.04:
    family: deb
    gcc: 11
    packages: {dpdk: [libbpf0], modules: [gcc-12]} # its kernels after 5.15 are compiled with that
    vendor_name: ubuntu22.04
    rdma: [mlnx_ofed, doca]
    nvidia:
      name: ubuntu2204
      key: 3bf863cc.pub
      fingerprints: *nvidia_key
      oldest_toolkit: "11.7"
      drivers: [580, 570, 575, 560, 565, 590]
      open: [nvidia-open]
      proprietary: [cuda-drivers]
      extras: []
      fabric_manager: *fabric_manager
      rival: Ubuntu # has packages of the same names
    distribution:
      components: [restricted, multiverse]
      toolkit: "11.5"
      drivers: [580, 570, 535]
      open: ["nvidia-headless-{branch}-server-open", "nvidia-utils-{branch}-server"]
      proprietary: ["nvidia-headless-{branch}-server", "nvidia-utils-{branch}-server"]
      extras: []
      fabric_manager: {"0": "nvidia-fabricmanager-{branch}"}
  ubuntu 24.04:
    family: deb
    gcc: 13
    packages: *with_libxdp
    vendor_name: ubuntu24.04
    rdma: [mlnx_ofed, doca]
    nvidia:
      name: ubuntu2404
      key: 3bf863cc.pub
      fingerprints: *nvidia_key
      oldest_toolkit: "12.5"
      drivers: [580, 570, 575, 560, 565, 590]
      open: [nvidia-open]
      proprietary: [cuda-drivers]
      extras: []
      fabric_manager: *fabric_manager
      rival: Ubuntu
    distribution:
      components: [restricted, multiverse]
      toolkit: "12.0"
      drivers: [580, 570, 535]
      open: ["nvidia-headless-{branch}-server-open", "nvidia-utils-{branch}-server"]
      proprietary: ["nvidia-headless-{branch}-server", "nvidia-utils-{branch}-server"]
      extras: []
      fabric_manager: {"0": "nvidia-fabricmanager-{branch}"}
  rhel 9: &enterprise_linux
    family: rpm
    gcc: 11
    packages: {}
    components: ["crb", "codeready-builder-for-rhel-9-(x86_64|aarch64|rhui)-rpms"] # for the compiler's libraries
    vendor_name: rhel9
    rdma: [doca] # MLNX_OFED has no DKMS here
    dkms_from:
      name: epel
      same_as: epel
      url: https://dl.fedoraproject.org/pub/epel/9/Everything/{processor}
      key: https://dl.fedoraproject.org/pub/epel/RPM-GPG-KEY-EPEL-9
      fingerprints: [FF8AD1344597106ECE813B918A3872BF3228467C]
      only: [dkms]
    nvidia:
      name: rhel9
      key: D42D0685.pub
      fingerprints: [610C7B14E068A878070DA4E99CD0A493D42D0685]
      oldest_toolkit: "11.7"
      drivers: [580, 570, 575, 560, 565, 590]
      open: [nvidia-driver-cuda, kmod-nvidia-open-dkms]
      proprietary: [nvidia-driver-cuda, kmod-nvidia-latest-dkms]
      extras: []
      fabric_manager: {"0": nvidia-fabric-manager, "580": nvidia-fabricmanager}
  # These two drop the headers of older kernels from their repositories. `headers_from` is asked only then.
  rocky 9:
    <<: *enterprise_linux
    headers_from:
      key: file:///etc/pki/rpm-gpg/RPM-GPG-KEY-Rocky-9
      urls:
        - https://dl.rockylinux.org/vault/rocky/{release}/AppStream/{processor}/os
        - https://dl.rockylinux.org/pub/rocky/{release}/devel/{processor}/os
  almalinux 9:
    <<: *enterprise_linux
    headers_from:
      key: file:///etc/pki/rpm-gpg/RPM-GPG-KEY-AlmaLinux-9
      urls: ["https://vault.almalinux.org/{release}/AppStream/{processor}/os"]

# These keys come from NVIDIA's site, so that a new one there is followed. TLS vouches for them unless you add fingerprints.
# `newest_kernel` is an estimate: the newest Linux when the series came out.
rdma:
  cards: {
    "1003": ConnectX-3, "1004": ConnectX-3, "1007": ConnectX-3, "1011": Connect-IB, "1013": ConnectX-4, "1014": ConnectX-4,
    "1015": ConnectX-4 Lx, "1016": ConnectX-4 Lx, "1017": ConnectX-5, "1018": ConnectX-5, "1019": ConnectX-5, "101a": ConnectX-5,
    "101b": ConnectX-6, "101c": ConnectX-6, "101d": ConnectX-6, "101e": ConnectX VF, "101f": ConnectX-6, "1021": ConnectX-7,
    "1023": ConnectX-8, "1025": ConnectX-9, "a2d2": BlueField, "a2d3": BlueField, "a2d6": BlueField-2, "a2d9": BlueField-3,
    "a2dc": BlueField-3}
  inbox_only: [ConnectX-3, Connect-IB]
  packages:
    deb: [ofed-scripts, mlnx-tools, mlnx-ofed-kernel-utils, mlnx-ofed-kernel-dkms, rdma-core, libibverbs1, libibverbs-dev,
          ibverbs-providers, ibverbs-utils, librdmacm1, rdmacm-utils, infiniband-diags, perftest]
    rpm: [ofed-scripts, mlnx-tools, mlnx-ofa_kernel, rdma-core, rdma-core-devel, libibverbs, libibverbs-utils, libibumad,
          librdmacm, librdmacm-utils, infiniband-diags, perftest]
  # A vendor's stack replaces the modules that these are built against. Any other user of rdma_cm counts too.
  storage: {ko2iblnd: Lustre, rpcrdma: NFS over RDMA, nvme_rdma: NVMe over RDMA, nvmet_rdma: NVMe over RDMA, beegfs: BeeGFS,
            ib_iser: iSER, ib_isert: iSER, ib_srp: SRP, ib_srpt: SRP, cifs: SMB}
  # Installing this one flashes the NICs, and the vendor's metapackages depend on it.
  flasher: mlnx-fw-updater
  mlnx_ofed:
    title: MLNX_OFED
    url: https://linux.mellanox.com/public/repo/mlnx_ofed/{version}/{system}/{processor}
    key: https://www.mellanox.com/downloads/ofed/RPM-GPG-KEY-Mellanox
    fingerprints: []
    rpm_modules: kmod-mlnx-ofa_kernel
    tarball: https://content.mellanox.com/ofed/MLNX_OFED-{version}/MLNX_OFED_LINUX-{version}-{system}-{processor}.tgz
    series:
      "24.10": {ofed: "24.10", newest_kernel: "6.11", lacks: [ConnectX-8, ConnectX-9, BlueField-3]}
      "23.10": {ofed: "23.10", newest_kernel: "6.5", lacks: [ConnectX-8, ConnectX-9, BlueField-3]}
      "5.8": {ofed: "5.8", newest_kernel: "6.0", lacks: [ConnectX-8, ConnectX-9, BlueField-3]}
      "5.4": {ofed: "5.4", newest_kernel: "5.15", lacks: [ConnectX-7, ConnectX-8, ConnectX-9, BlueField-3]}
    # For each system, the tarball's sha256 where one has been published.
    builds:
      24.10-3.2.5.0: {ubuntu22.04: "", ubuntu24.04: "", rhel9.6: ""}
      24.10-2.1.8.0: {debian12.5: ""}
      23.10-3.2.2.0: {ubuntu22.04: "", rhel9.4: ""}
      23.10-1.1.9.0: {debian12.1: ""}
      5.8-2.0.3.0: {ubuntu22.04: 6ec0e1b6a8de6fbcc6d6bceaedf853f801003b0ee854f3b660e53bd2f73ef79a}
      5.4-3.7.5.0: {ubuntu22.04: ""}
  doca:
    title: DOCA-OFED
    url: https://linux.mellanox.com/public/repo/doca/{version}/{system}/{processor}
    # For each family, by the first version that it signs.
    key:
      deb: {"0": https://linux.mellanox.com/public/repo/doca/public_keys/nvidia-doca-debian-gpg-public-key.gpg}
      rpm:
        "0": https://linux.mellanox.com/public/repo/doca/GPG-KEY-Mellanox.pub
        3.2.2: https://linux.mellanox.com/public/repo/doca/public_keys/nvidia-doca-rpm-gpg-public-key.asc
    fingerprints: []
    rpm_modules: mlnx-ofa_kernel-dkms
    series:
      "3.2": {ofed: "25.10", newest_kernel: "6.17", lacks: [ConnectX-4]}
    # Every kernel of Enterprise Linux 9 calls itself 5.14. This is the newest release on which each version compiles.
    newest_release: {3.2.1: "9.7", 3.2.2: "9.7", 3.2.3: "9.8"}
    builds:
      3.2.3: {ubuntu22.04: "", ubuntu24.04: "", rhel9: ""}
      3.2.1: {ubuntu22.04: "", ubuntu24.04: "", debian12: "", debian13: "", rhel9: ""}

cuda:
  url: https://developer.download.nvidia.com/compute/cuda/repos/{system}/{processor}
  label: NVIDIA CUDA
  shuns: [mft, "mft-*", "kernel-mft*"] # the RDMA stack has its own
  # Before there is a driver to ask: each chip's PCI device ids, and its compute capability times ten.
  chips:
    Kepler: {ids: ["0fc0-12ff"], architecture: 35}
    Maxwell: {ids: ["1340-143f", "1600-17ff"], architecture: 50}
    Pascal: {ids: ["15f0-15ff", "1b00-1d7f"], architecture: 60}
    Volta: {ids: ["1d80-1dff"], architecture: 70}
    Turing: {ids: ["1e00-1fff", "2180-21ff"], architecture: 75}
    Ampere GA100: {ids: ["2080-20ff"], architecture: 80}
    Ampere: {ids: ["2200-227f", "2400-25ff"], architecture: 86}
    Ada: {ids: ["2680-28ff"], architecture: 89}
    Hopper: {ids: ["2300-237f"], architecture: 90}
    Blackwell GB100: {ids: ["2900-297f"], architecture: 100}
    Blackwell GB110: {ids: ["3180-31ff"], architecture: 103}
    Blackwell: {ids: ["2b80-2dff", "2f00-2fff"], architecture: 120}
    Blackwell GB10: {ids: ["2e00-2e3f"], architecture: 121}
  # These boards hide their NVSwitches from the PCI bus, and need a subnet manager for them. They are known by the
  # ConnectX that leads to the switches, or else by these ids.
  hidden_nvswitch: {ids: ["2901", "2909", "3182"], packages: [nvlsm, infiniband-diags], modules: [mlx5_ib, ib_umad]}
  # On Arm, GPUs from this architecture on share their memory with a Grace, which only the open modules drive.
  # Those in `racks` have NVLink between nodes, which needs `imex`, named by the first driver branch that has it so.
  grace:
    since: 90
    racks: [100, 103]
    imex: {"0": "nvidia-imex-{branch}", "580": nvidia-imex}
  # For each architecture: the oldest and newest driver branch and toolkit, the kernel modules that drive it,
  # and the last cuDNN, if later ones have dropped it.
  architectures:
    "70": {drivers: [0, 580], toolkits: ["0", "12.9"], modules: [proprietary], cudnn: "9.10"}
    "72": {drivers: [0, 580], toolkits: ["0", "12.9"], modules: [proprietary], cudnn: "9.10"}
    "75": {drivers: [0, 9999], toolkits: ["0", "99"], modules: &either [open, proprietary]}
    "80": {drivers: [450, 9999], toolkits: ["11.0", "99"], modules: *either}
    "86": {drivers: [455, 9999], toolkits: ["11.1", "99"], modules: *either}
    "89": {drivers: [520, 9999], toolkits: ["11.8", "99"], modules: *either}
    "90": {drivers: [520, 9999], toolkits: ["11.8", "99"], modules: *either}
    "100": {drivers: [570, 9999], toolkits: ["12.8", "99"], modules: [open]}
    "103": {drivers: [575, 9999], toolkits: ["12.9", "99"], modules: [open]}
    "120": {drivers: [570, 9999], toolkits: ["12.8", "99"], modules: [open]}
    "121": {drivers: [575, 9999], toolkits: ["12.9", "99"], modules: [open]}
  # Before this branch, the open modules are not the vendor's default.
  open_by_default: 560
  # The oldest driver branch that runs any toolkit of a major version.
  driver_floors: {"11": 450, "12": 525, "13": 580}
  # The driver branch that each came with, and the newest gcc that it accepts.
  toolkits:
    "11.5": {driver: 495, gcc: 11}
    "11.7": {driver: 515, gcc: 11}
    "11.8": {driver: 520, gcc: 11}
    "12.0": {driver: 525, gcc: 12}
    "12.1": {driver: 530, gcc: 12}
    "12.2": {driver: 535, gcc: 12}
    "12.3": {driver: 545, gcc: 12}
    "12.4": {driver: 550, gcc: 13}
    "12.5": {driver: 555, gcc: 13}
    "12.6": {driver: 560, gcc: 13}
    "12.8": {driver: 570, gcc: 14}
    "12.9": {driver: 575, gcc: 14}
    "13.0": {driver: 580, gcc: 15}
    "13.1": {driver: 590, gcc: 15}
  conda_forge: {version: "12.9", lock: files/conda/toolkit.lock}
  # All of these must be of one version, but for the helpers that Debian builds apart.
  driver_packages: ["*nvidia*", "cuda-drivers*", "libcuda1", "libcudadebugger1", "libnvcuvid1", "libnvoptix1", "libxnvctrl0"]
  any_version: [nvidia-modprobe, nvidia-persistenced, nvidia-settings, libxnvctrl0]

dpdk:
  # Binaries are shared between nodes, so they are built for this CPU and not the builder's.
  cpu: nehalem
  cpu_flags: [ssse3, sse4_1, sse4_2, popcnt]
  drivers: [bus/pci, bus/vdev, mempool/ring, common/mlx5, net/mlx5, net/af_xdp, net/af_packet, net/ring]
  libraries: [kvargs, telemetry, eal, ring, rcu, mempool, mbuf, net, meter, ethdev, pci, cmdline, metrics, hash, gro, gso]
  # Drivers that can take over a second NIC, with the further libraries that each needs.
  optional_drivers:
    net/bnxt: []
    net/e1000: []
    net/ena: [timer]
    net/i40e: []
    net/ixgbe: [cryptodev, security]
    net/virtio: []
    net/vmxnet3: []
  # The kernel's driver for a NIC, and DPDK's.
  takes_over: {bnxt_en: net/bnxt, e1000: net/e1000, e1000e: net/e1000, igb: net/e1000, ena: net/ena, i40e: net/i40e,
               ixgbe: net/ixgbe, ixgbevf: net/ixgbe, virtio-pci: net/virtio, vmxnet3: net/vmxnet3}
  # The PCI device ids that this version's mlx5 driver knows: ConnectX-4 to 7, BlueField 1 to 3.
  mlx5_devices: ["1013", "1014", "1015", "1016", "1017", "1018", "1019", "101a", "101b", "101c", "101d", "101e", "101f",
                 "1021", "a2d2", "a2d3", "a2d6", "a2dc"]
