#include "optireduce/dpdk/xdp_steering.h"

#include <linux/bpf.h>
#include <linux/if_link.h>
#include <net/ethernet.h>
#include <sys/syscall.h>

#include <vector>

namespace optireduce {

namespace {

int bpf(bpf_cmd command, bpf_attr& attributes) {
  return syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

bpf_attr noAttributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);  // the kernel wants every unused byte zero
  return attributes;
}

// The program is assembled here, with the address built in, so that no node needs clang.
std::vector<bpf_insn> assemble(Ipv4 address, const std::vector<uint16_t>& udpPorts, int map) {
  enum Register : uint8_t { kResult, kContext, kData, kEnd, kScratch };
  constexpr int kIp = ETHER_HDR_LEN, kUdp = kIp + 20;
  std::vector<bpf_insn> code;
  std::vector<size_t> jumpsToKernel;
  const auto emit = [&](int operation, uint8_t to, uint8_t from, int16_t offset, int32_t value) {
    code.push_back({static_cast<uint8_t>(operation), to, from, offset, value});
  };
  const auto require = [&](int width, int16_t offset, int32_t mask, int32_t value) {
    emit(BPF_LDX | BPF_MEM | width, kScratch, kData, offset, 0);
    emit(BPF_ALU | BPF_AND | BPF_K, kScratch, 0, 0, mask);
    jumpsToKernel.push_back(code.size());
    emit(BPF_JMP32 | BPF_JNE | BPF_K, kScratch, 0, 0, value);
  };

  emit(BPF_LDX | BPF_MEM | BPF_W, kData, kContext, offsetof(xdp_md, data), 0);
  emit(BPF_LDX | BPF_MEM | BPF_W, kEnd, kContext, offsetof(xdp_md, data_end), 0);
  emit(BPF_ALU64 | BPF_MOV | BPF_X, kScratch, kData, 0, 0);
  emit(BPF_ALU64 | BPF_ADD | BPF_K, kScratch, 0, 0, kUdp + 8);
  jumpsToKernel.push_back(code.size());
  emit(BPF_JMP | BPF_JGT | BPF_X, kScratch, kEnd, 0, 0);  // too short

  require(BPF_H, 12, ~0, htons(ETHERTYPE_IP));
  require(BPF_B, kIp, ~0, 0x45);              // no options
  require(BPF_H, kIp + 6, htons(0x3fff), 0);  // no fragment
  require(BPF_B, kIp + 9, ~0, IPPROTO_UDP);
  require(BPF_W, kIp + 16, ~0, htonl(address));
  emit(BPF_LDX | BPF_MEM | BPF_H, kScratch, kData, kUdp + 2, 0);
  int16_t toRedirect = udpPorts.size();
  for (uint16_t port : udpPorts)
    emit(BPF_JMP32 | BPF_JEQ | BPF_K, kScratch, 0, toRedirect--, htons(port));
  jumpsToKernel.push_back(code.size());
  emit(BPF_JMP | BPF_JA, 0, 0, 0, 0);

  // return bpf_redirect_map(map, context->rx_queue_index, XDP_PASS)
  emit(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, kContext, offsetof(xdp_md, rx_queue_index), 0);
  emit(BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map);
  emit(0, 0, 0, 0, 0);
  emit(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, XDP_PASS);
  emit(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map);
  emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);

  for (size_t jump : jumpsToKernel) code[jump].off = code.size() - jump - 1;
  emit(BPF_ALU64 | BPF_MOV | BPF_K, kResult, 0, 0, XDP_PASS);
  emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
  return code;
}

Descriptor createMap(int queues) {
  bpf_attr attributes = noAttributes();
  attributes.map_type = BPF_MAP_TYPE_XSKMAP;
  attributes.key_size = attributes.value_size = sizeof(int);
  attributes.max_entries = queues;
  const int map = bpf(BPF_MAP_CREATE, attributes);
  if (map < 0 && errno == EPERM) {
    throw Error("this process lacks the capabilities for AF_XDP; start it with optireduce-run");
  }
  return {map, "create the AF_XDP socket map"};
}

Descriptor load(const std::vector<bpf_insn>& code) {
  bpf_attr attributes = noAttributes();
  attributes.prog_type = BPF_PROG_TYPE_XDP;
  attributes.insns = reinterpret_cast<uintptr_t>(code.data());
  attributes.insn_cnt = code.size();
  attributes.license = reinterpret_cast<uintptr_t>("Apache-2.0");
  std::strcpy(attributes.prog_name, "optireduce");
  return {bpf(BPF_PROG_LOAD, attributes), "load the XDP program"};
}

Descriptor attach(const Descriptor& program, const Interface& interface, bool native) {
  bpf_attr attributes = noAttributes();
  attributes.link_create.prog_fd = program.get();
  attributes.link_create.target_ifindex = interface.index;
  attributes.link_create.attach_type = BPF_XDP;
  attributes.link_create.flags = native ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE;
  const int link = bpf(BPF_LINK_CREATE, attributes);
  const int error = errno;
  if (link >= 0) return {link, "attach the XDP program"};
  if (error == EBUSY || error == EEXIST) {
    throw Error(interface.name, " already has an XDP program; `ip link show ", interface.name,
                "` names it");
  }
  throw Error("cannot attach an XDP program to ", interface.name, ": ", std::strerror(error),
              native ? ". OPTIREDUCE_XDP_MODE=generic works with any driver and MTU"
                     : ". It takes Linux 5.9 or later");
}

}  // namespace

XdpSteering::XdpSteering(const Interface& interface, Ipv4 address,
                         const std::vector<uint16_t>& udpPorts, bool native)
    : map_(createMap(interface.receiveQueues)),
      program_(load(assemble(address, udpPorts, map_.get()))),
      link_(attach(program_, interface, native)) {}

}  // namespace optireduce
