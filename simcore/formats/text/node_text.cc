#include "simcore/formats/text/node_text.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace batchloop {

std::optional<NodeSet> ReadNodeSet(std::string_view text) {
  NodeList nodes;
  for (const auto part : absl::StrSplit(absl::string_view(text.data(), text.size()),
                                        absl::ByAnyChar(" ,"), absl::SkipEmpty())) {
    const size_t dash = part.find('-');
    uint32_t first = 0;
    uint32_t last = 0;
    if (!absl::SimpleAtoi(part.substr(0, dash), &first) ||
        !absl::SimpleAtoi(part.substr(dash + 1), &last) || last < first || last == UINT32_MAX)
      return std::nullopt;
    nodes.Append(NodeRange{first, last + 1});
  }
  return NodeSet(nodes);
}

}  // namespace batchloop
