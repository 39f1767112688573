#include "simcore/formats/platforms/outage_rules.h"

#include <fmt/format.h>

#include "simcore/formats/text/node_text.h"

namespace batchloop {

std::optional<NodeSet> ReadHostIds(std::string_view text, uint32_t num_hosts) {
  std::optional<NodeSet> hosts = ReadNodeSet(text);
  if (!hosts || hosts->empty() || hosts->ranges().back().end > num_hosts) return std::nullopt;
  return hosts;
}

std::string ExpectedHostIds(uint32_t num_hosts) {
  return fmt::format("ids from 0 to {} such as \"0-3 7\"", num_hosts - 1);
}

}  // namespace batchloop
