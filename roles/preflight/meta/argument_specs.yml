---
argument_specs:
  main:
    short_description: Read every node, and plan or refuse
    examples: |
      - name: Show the plan, or every reason to refuse
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.preflight
    options:
      fabric_rails:
        description: The fabric, each rail named by a subnet or a port. If empty, it is discovered.
        type: list
        elements: str
        default: []
      fabric_rdma:
        description: C(off) leaves the RDMA stack and QoS out. C(required) refuses a port with no RDMA device.
        type: raw
        choices: [auto, required, "off", false]
        default: auto
      fabric_qos:
        description: The intent for PFC, ECN and DCB. What is left out keeps its default.
        type: raw
        default: {}
      fabric_switches_ready:
        description: You vouch that the switches agree with the intent. Without that, the NICs' flow control is left alone.
        type: bool
        default: false
      cluster_allow:
        description: What the run may do that could disturb others.
        type: list
        elements: str
        default: []
      shorttail_also_allow:
        description: More consents for one run, on top of each host's C(cluster_allow). C(ALLOW) sets it.
        type: list
        elements: str
        default: []
      stand_in:
        description: Marks the host as a model of the real thing, and the report says so.
        type: bool
        default: false
      stand_in_note:
        description: What about the host is not real. It is shown wherever the host's results are.
        type: str
        default: ""
      optireduce_datapath:
        description: C(auto) is DPDK, with kernel sockets for a job that DPDK cannot serve. The proof demands DPDK unless it is C(udp).
        type: str
        choices: [auto, dpdk, udp]
        default: auto
      optireduce_device:
        description: A second NIC for DPDK, by port name or PCI address.
        type: str
        default: ""
      optireduce_device_mac:
        description: The second NIC's MAC, needed only if you bound it to vfio-pci yourself.
        type: str
        default: ""
      optireduce_xdp_mode:
        description: C(native) is faster, but needs the driver's support, an MTU of 3300 or less, and the consent C(link_flap).
        type: str
        choices: [generic, native]
        default: generic
      optireduce_users:
        description: Existing accounts that may use DPDK. Proofs and jobs run as the first. By default, the user that Ansible logs in as.
        type: list
        elements: str
        default: []
      optireduce_master_port:
        description: The TCP port on the first node at which a job's ranks meet.
        type: int
        default: 29500
      optireduce_pytorch:
        description: >-
          C(stock) is conda-forge's build, for CUDA if there are GPUs, and C(cpu) its build for the CPU.
          C(source) compiles PyTorch against the patched Gloo, which takes hours.
        type: str
        choices: [stock, cpu, source]
        default: stock
      optireduce_pytorch_patches:
        description: Patch files on the controller, applied in this order to PyTorch's source after Shorttail's own.
        type: list
        elements: str
        default: []
      hadamard_gpu:
        description: Whether a node with an NVIDIA GPU must have a working CUDA Hadamard kernel.
        type: bool
        default: true
      hugepages_mib:
        description: Hugepages to reserve near the NIC, up to an eighth of that NUMA node's memory. Or a mapping from NUMA node to MiB.
        type: raw
        default: 1024
      dpdk_extra_drivers:
        description: >-
          Further DPDK drivers, among C(net/bnxt), C(net/e1000), C(net/ena), C(net/i40e), C(net/ixgbe), C(net/virtio) and C(net/vmxnet3).
          That of a second NIC which we bind is added unasked.
        type: list
        elements: str
        default: []
      fabric_mtu:
        description: The rails' MTU. With 0, it is left as it is.
        type: int
        default: 0
      fabric_ports:
        description: For each port by name, its C(address), C(mtu) and C(gateway), or just its address.
        type: dict
        default: {}
      mlnx_ofed_stack:
        description: The RDMA stack. C(auto) keeps a vendor's stack that is there, and otherwise goes by the NICs.
        type: str
        choices: [auto, mlnx_ofed, doca, inbox]
        default: auto
      mlnx_ofed_version:
        description: A build such as C(24.10-3.2.5.0) or C(3.2.1), or a series such as C(23.10).
        type: str
        default: ""
      mlnx_ofed_method:
        description: C(auto) is the signed repository, unless a tarball or its hash is given.
        type: str
        choices: [auto, repository, tarball]
        default: auto
      mlnx_ofed_tarball:
        description: The tarball's URL, or its path on the controller. By default, NVIDIA's.
        type: str
        default: ""
      mlnx_ofed_sha256:
        description: The tarball's hash, where the version table has none.
        type: str
        default: ""
      mlnx_ofed_update_firmware:
        description: Let the stack flash the NICs as it is installed. Needs the consent C(firmware).
        type: bool
        default: false
      mlnx_ofed_firmware:
        description: Stored settings for the ConnectX ports, among C(link_type), C(dcbx) and C(ats). Needs the consent C(firmware).
        type: dict
        default: {}
      cuda_gpus:
        description: C(off) leaves the GPUs alone and trains on the CPU.
        type: raw
        choices: [auto, "off", false]
        default: auto
      cuda_driver_version:
        description: A branch or a full version. By default, a driver that is there and fits is kept.
        type: str
        default: ""
      cuda_driver_modules:
        description: The kind of kernel modules.
        type: str
        choices: [auto, open, proprietary]
        default: auto
      cuda_driver_source:
        description: Where a driver comes from.
        type: str
        choices: [auto, nvidia, distribution]
        default: auto
      cuda_gpudirect:
        description: How GPU memory reaches the NIC.
        type: raw
        choices: [auto, peermem, dmabuf, "off", false]
        default: auto
      cuda_toolkit_source:
        description: Where the toolkit comes from. Naming one installs it on a node with no GPU too.
        type: str
        choices: [auto, nvidia, distribution, conda-forge, none]
        default: auto
      cuda_toolkit_version:
        description: Such as C(12.9) or C(12.9.1).
        type: str
        default: ""
      cuda_cudnn:
        description: Whether cuDNN comes with the toolkit from NVIDIA's repository.
        type: bool
        default: true
      cuda_cudnn_version:
        description: Such as C(9) or C(8.5.0.96-1+cuda11.7).
        type: str
        default: ""
      conda_dir:
        description: An existing conda or Anaconda, which is to show the environment and lend its mirror.
        type: str
        default: ""
      optireduce_device_driver:
        description: Who holds the second NIC. C(auto) is vfio-pci wherever that can be.
        type: str
        choices: [auto, vfio-pci, kernel]
        default: auto
      optireduce_core:
        description: The core that polls the NIC. By default, the last one near it.
        type: str
        default: ""
      shorttail_versions:
        description: Additions to the version table.
        type: dict
        default: {}
      shorttail_lock_timeout:
        description: Seconds to wait for another package tool.
        type: int
        default: 600
      shorttail_prefix:
        description: Where software is installed on the nodes.
        type: str
        default: /opt/shorttail
      shorttail_work_dir:
        description: Where nodes compile and keep downloads while they install.
        type: str
        default: /var/cache/shorttail
      shorttail_build_dir:
        description: Where the controller keeps its cache and reports. By default, C(build) in the current directory.
        type: str
      shorttail_report_dir:
        description: Where the report goes. By default, C(report) in the build directory.
        type: str
      shorttail_debian_mirror:
        description: A Debian mirror for sources, tried before those that the controller is configured with.
        type: str
        default: ""
      shorttail_bundle:
        description: An offline bundle on the controller. With it, nothing is downloaded.
        type: str
        default: ""
      shorttail_environment:
        description: Variables for all that downloads, such as C(https_proxy).
        type: dict
        default: {}
      install_benchmark:
        description: Whether a deploy also installs the benchmark suite. C(INSTALL_BENCHMARK) sets it.
        type: bool
        default: false
      preflight_parts:
        description: The parts that this run will install. By default, those that its tags leave.
        type: list
        elements: str
      preflight_purpose:
        description: C(prove) also records a refusal in the report. C(status) shows what is installed, and refuses nothing.
        type: str
        choices: [plan, prove, status, bundle]
        default: plan
  again:
    short_description: Read and plan once more, after the drivers have changed
    options: {}
