#include "optireduce/net/address_map.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <locale>

namespace optireduce {

namespace {

void replaceAll(std::string& content, const std::string& from, const std::string& to) {
  std::string result;
  size_t done = 0;
  for (size_t at; (at = content.find(from, done)) != std::string::npos; done = at + from.size()) {
    result.append(content, done, at - done).append(to);
  }
  content = result.append(content, done);
}

// UTF-16 with no byte-order mark would pass but for its zero bytes.
bool isUtf8(const std::string& content) {
  std::mbstate_t state{};
  const char *end = content.data() + content.size(), *stop = nullptr;
  std::u32string letters(content.size(), 0);
  char32_t* last = nullptr;
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char, std::mbstate_t>>(std::locale::classic());
  utf8.in(state, content.data(), end, stop, letters.data(), letters.data() + letters.size(), last);
  return stop == end && content.find('\0') == std::string::npos;
}

std::string plainText(std::string content, const std::string& path) {
  if (!isUtf8(content)) throw Error(path, " is not UTF-8 text. Save it as UTF-8");
  replaceAll(content, "\xef\xbb\xbf", "");  // anywhere, since files get concatenated
  replaceAll(content, "\xc2\xa0", " ");     // a no-break space, pasted from a page
  replaceAll(content, "\r\n", "\n");
  replaceAll(content, "\r", "\n");
  return content;
}

std::string unquoted(const std::string& field) {
  const std::string value = trimmed(field);
  const bool quoted = value.size() >= 2 && value.front() == value.back() &&
                      (value.front() == '"' || value.front() == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

AddressMap AddressMap::load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    throw Error("cannot read the address map ", path, ": ", std::strerror(file ? EISDIR : errno),
                ". Point GLOO_DPDK_CONFIG at a dpdk.cfg, or start the job with optireduce-run");
  }
  return parse({std::istreambuf_iterator<char>(file), {}}, path);
}

AddressMap AddressMap::parse(const std::string& content, const std::string& path) {
  AddressMap map;
  map.path_ = path;
  std::istringstream lines(plainText(content, path));
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    line = line.substr(0, std::min(line.find_first_of("#;"), line.find("//")));
    const size_t equals = line.find('=');
    if (equals == std::string::npos) continue;
    const std::string left = unquoted(line.substr(0, equals));
    const std::string right = unquoted(line.substr(equals + 1));
    const auto ip = parseIpv4(left);
    const auto mac = parseMac(right);
    if (!ip) throw Error(path, " line ", number, ": '", left, "' is not an IPv4 address");
    if (!mac) throw Error(path, " line ", number, ": '", right, "' is not a MAC address");
    const Mac& known = map.entries_.emplace(*ip, *mac).first->second;
    if (known != *mac) {
      throw Error(path, " line ", number, ": ", left, " was already given the MAC ", show(known));
    }
  }
  return map;
}

Mac AddressMap::macOf(Ipv4 ip, const std::string& who) const {
  const auto entry = entries_.find(ip);
  if (entry == entries_.end()) {
    throw Error(path_, " has no line for ", show(ip), " (", who, "). Add '", show(ip),
                "=<its MAC>', or run `make deploy` with that node in the inventory");
  }
  return entry->second;
}

Mac AddressMap::checkedMacOf(Ipv4 ip, const Mac& actual, const std::string& who) const {
  const Mac listed = macOf(ip, who);
  if (listed != actual) {
    throw Error(path_, " gives ", show(ip), " (", who, ") the MAC ", show(listed),
                ", but its port has ", show(actual), ". Correct the line, or run `make deploy`");
  }
  return listed;
}

}  // namespace optireduce
