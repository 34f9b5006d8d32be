#pragma once

#include "optireduce/basics.h"

namespace optireduce {

// Starts DPDK, which a process can do only once, with the one device that it will use.
// Returns that device's port number. The calling thread keeps the CPUs that it had.
// It takes hugepages only if there are enough for all of the `processes` that start beside it.
uint16_t startEal(const std::string& device, size_t memoryBytes, int processes);

}  // namespace optireduce
