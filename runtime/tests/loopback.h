// A datapath on loopback, for a test to change one thing about.
#pragma once

#include "check.h"
#include "optireduce/net/datapath.h"

class Loopback : public Datapath {
 public:
  const char* name() const override { return real_->name(); }
  const char* steering() const override { return real_->steering(); }
  Attachment attachment() const override { return real_->attachment(); }
  Route routeTo(const Attachment&, const std::string&) const override { return {}; }
  bool hasRoom() const override { return real_->hasRoom(); }
  void send(const Route& to, const Burst& burst) override { real_->send(to, burst); }
  void flush() override { real_->flush(); }
  const std::vector<Datagram>& receive() override { return real_->receive(); }
  int descriptor() const override { return real_->descriptor(); }

 private:
  std::unique_ptr<Datapath> real_ = openUdp({}, *parseIpv4("127.0.0.1"));
};
