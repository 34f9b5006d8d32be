#include "optireduce/net/address_map.h"

#include <random>

#include "check.h"

namespace {

const Ipv4 kFirst = *parseIpv4("192.0.2.1");
const Mac kMac{0x00, 0x00, 0x5e, 0x00, 0x53, 0xab};

std::string errorParsing(const std::string& content) {
  return errorOf([&] { AddressMap::parse(content, "dpdk.cfg"); });
}

std::string asUtf16(const std::string& content, bool bigEndian) {
  std::string wide = bigEndian ? "\xfe\xff" : "\xff\xfe";
  for (char letter : content)
    wide += bigEndian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return wide;
}

}  // namespace

TEST(an_address_map_reads_the_same_however_it_was_saved) {
  std::mt19937 random(1);
  const auto any = [&](std::vector<std::string> all) { return all[random() % all.size()]; };
  for (int round = 0; round < 500; ++round) {
    const std::string end = any({"\n", "\r\n", "\r"});
    const auto blank = [&] { return any({"", " ", "\t", "  "}); };
    std::string content = any({"", "# a=b" + end, "nodes" + end + end, "; 192.0.2.1=x" + end});
    content += blank() + "192.0.2.1" + blank() + "=" + blank();
    content += any({"00:00:5e:00:53:ab", "00:00:5E:00:53:AB", "00-00-5E-00-53-aB", "0000.5e00.53ab",
                    "\"00:00:5e:00:53:ab\""});
    content += blank() + any({"", "# node1", "// first"}) + end + "192.0.2.2=00:00:5e:00:53:02";
    content += any({"", end, end + end});
    content = any({"", "\xef\xbb\xbf", "# caf\xc3\xa9" + end}) + content;
    const AddressMap map = AddressMap::parse(content, "dpdk.cfg");
    CHECK(map.macOf(kFirst, "") == kMac && map.macOf(kFirst + 1, "")[5] == 2);
  }
}

TEST(an_address_map_in_another_encoding_is_refused_by_name) {
  const std::string line = "192.0.2.1=00:00:5e:00:53:ab\n";
  for (const std::string& content : {asUtf16(line, false), asUtf16(line, true),
                                     asUtf16(line, false).substr(2), "# caf\xe9\n" + line}) {
    CHECK(errorParsing(content) == "dpdk.cfg is not UTF-8 text. Save it as UTF-8");
  }
}

TEST(an_address_map_names_what_is_wrong) {
  CHECK(mentions(errorParsing("\n192.0.2=00:00:5e:00:53:01"), "dpdk.cfg line 2: '192.0.2' is not"));
  CHECK(mentions(errorParsing("192.0.2.1=00:00:5e:00:53"), "'00:00:5e:00:53' is not a MAC"));
  const std::string line = "192.0.2.1=00:00:5e:00:53:ab\n";
  CHECK(mentions(errorParsing(line + "192.0.2.1=00:00:5e:00:53:02"),
                 "line 2: 192.0.2.1 was already"));
  const AddressMap map = AddressMap::parse(line + line, "dpdk.cfg");
  CHECK(mentions(errorOf([&] { map.macOf(kFirst + 2, "rank 2"); }),
                 "no line for 192.0.2.3 (rank 2)"));
  CHECK(
      mentions(errorOf([&] { map.checkedMacOf(kFirst, {}, "rank 0"); }), "has 00:00:00:00:00:00"));
  CHECK(mentions(errorOf([] { AddressMap::load("/nonexistent"); }), "GLOO_DPDK_CONFIG"));
  CHECK(mentions(errorOf([] { AddressMap::load("/"); }), "Is a directory"));
}

TEST(a_damaged_address_map_is_read_or_refused_by_line) {
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string content = "192.0.2.1=00:00:5e:00:53:ab\r\n# note\n192.0.2.2 = 0000.5e00.5302";
    for (int i = 0; i < 3; ++i) content[random() % content.size()] = random() % 140;
    const std::string error = errorParsing(content.substr(0, 1 + random() % (2 * content.size())));
    CHECK(error.empty() || mentions(error, "dpdk.cfg line ") || mentions(error, "not UTF-8"));
    refused += !error.empty();
  }
  CHECK(refused > 1000);
}
