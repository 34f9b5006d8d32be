#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

#include <filesystem>

#include "optireduce/dpdk/dpdk.h"

namespace optireduce {

namespace {

// The relay is installed beside this library.
std::string relayProgram() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&relayProgram), &library);
  return std::filesystem::canonical(library.dli_fname).replace_filename("optireduce-relay");
}

}  // namespace

void startRelay(std::vector<Ticket> tickets, Ipv4 address) {
  std::vector<std::string> words{relayProgram(), show(address)};
  posix_spawn_file_actions_t inherited;
  posix_spawn_file_actions_init(&inherited);
  for (const Ticket& ticket : tickets) {
    for (int descriptor : {ticket.in.get(), ticket.out.get(), ticket.line.get()}) {
      posix_spawn_file_actions_adddup2(&inherited, descriptor, descriptor);  // clears CLOEXEC
      words.push_back(std::to_string(descriptor));
    }
  }
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t child;
  const int error = posix_spawn(&child, argv[0], &inherited, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&inherited);
  if (error) throw Error("cannot start ", words[0], ": ", std::strerror(error));
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;  // it detaches at once
}

}  // namespace optireduce
