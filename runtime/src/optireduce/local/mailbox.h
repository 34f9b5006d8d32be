// Hands descriptors to another process of this host, which has told the group how to reach it.
#pragma once

#include <optional>
#include <vector>

#include "optireduce/net/descriptor.h"

namespace optireduce {

class Mailbox {
 public:
  struct Invitation {
    uint64_t name = 0;
    uint64_t secret = 0;  // anybody on the host can list the name
  };
  struct Letter {
    int64_t rank;
    std::vector<Descriptor> enclosed;
    Descriptor line;  // to the sender
  };

  Mailbox();
  Invitation invitation() const { return invitation_; }

  // Returns this end of the line, or nothing with the reason in errno.
  static std::optional<Descriptor> post(const Invitation& to, int rank,
                                        const std::vector<int>& enclosed);
  // What has been posted so far with the right secret, and so many descriptors. It never blocks.
  std::vector<Letter> collect(size_t enclosed);

 private:
  Invitation invitation_;
  Descriptor listener_;
};

}  // namespace optireduce
