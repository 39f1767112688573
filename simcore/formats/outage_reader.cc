#include "simcore/formats/outage_reader.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "simcore/formats/batsim_events.h"
#include "simcore/formats/delimited_text.h"
#include "simcore/formats/spelling.h"
#include "simcore/formats/time_text.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMostOutages = 100'000;

class RowReader {
 public:
  RowReader(const Header& header, uint32_t num_hosts) : header_(header), num_hosts_(num_hosts) {}

  absl::StatusOr<Outage> Read(std::string_view line) {
    SplitFields(line, header_.separator, fields_);
    while (fields_.size() > header_.names.size() && fields_.back().empty()) fields_.pop_back();
    if (fields_.size() > header_.names.size()) {
      return BadInput("expected {} fields, found {}; put a list of nodes in quotes",
                      header_.names.size(), fields_.size());
    }
    Outage outage;
    ASSIGN_OR_RETURN(outage.start, Time("start"));
    if (!Field("end").empty()) {
      ASSIGN_OR_RETURN(outage.end, Time("end"));
    }
    if (outage.end <= outage.start) return BadInput("expected an end after the start");
    const std::string_view nodes = Field("nodes");
    outage.nodes = EqualIgnoringCase(nodes, "all") ? NodeSet(NodeRange{0, num_hosts_})
                                                   : ReadNodeSet(nodes).value_or(NodeSet());
    if (outage.nodes.empty() || outage.nodes.ranges().back().end > num_hosts_) {
      return BadInput("nodes: expected \"all\", or ids from 0 to {} such as \"0-3 7\", found {}",
                      num_hosts_ - 1, Quoted(nodes));
    }
    const std::string_view kind = Field("kind");
    if (EqualIgnoringCase(kind, "drain")) {
      outage.kind = OutageKind::kDrain;
    } else if (EqualIgnoringCase(kind, "maintenance")) {
      outage.kind = OutageKind::kMaintenance;
    } else if (!EqualIgnoringCase(kind, "failure")) {
      return BadInput("kind: expected failure, drain or maintenance, found {}", Quoted(kind));
    }
    return outage;
  }

 private:
  std::string_view Field(std::string_view name) const {
    const size_t place = header_.Find(name).value_or(SIZE_MAX);
    return place < fields_.size() ? fields_[place] : "";
  }

  absl::StatusOr<double> Time(const char* name) {
    const std::optional<double> one_way = month_first_.Read(Field(name));
    const std::optional<double> other_way = day_first_.Read(Field(name));
    if (one_way && other_way && one_way != other_way) {
      return BadInput("{}: {} can be day/month or month/day; expected it as 2024-01-31", name,
                      Quoted(Field(name)));
    }
    if (one_way || other_way) return one_way.value_or(other_way.value_or(0));
    return BadInput("{}: expected seconds or a date, found {}", name, Quoted(Field(name)));
  }

  const Header& header_;
  uint32_t num_hosts_;
  std::vector<std::string_view> fields_;
  TimeReader month_first_{false};
  TimeReader day_first_{true};
};

}  // namespace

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

absl::StatusOr<std::vector<Outage>> ReadOutages(const InputFile& file, uint32_t num_hosts) {
  if (LooksLikeBatsimEvents(file.content)) return ReadBatsimEvents(file, num_hosts);
  Lines lines(file.content);
  const std::optional<Header> header = FindHeader(lines, [](const Header& row) {
    return row.Find("start") && row.Find("end") && row.Find("nodes") && row.Find("kind");
  });
  if (!header) return BadInput("{}: expected a header with start, end, nodes and kind", file.name);
  RowReader reader(*header, num_hosts);
  std::vector<Outage> outages;
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->starts_with('#')) continue;
    absl::StatusOr<Outage> outage = reader.Read(*line);
    RETURN_IF_ERROR(Within(fmt::format("{}:{}", file.name, lines.number()), outage.status()));
    if (outages.size() == kMostOutages)
      return PastLimit(file.name + ": it is", "{} outages", kMostOutages);
    outages.push_back(*std::move(outage));
  }
  std::stable_sort(outages.begin(), outages.end(),
                   [](const Outage& a, const Outage& b) { return a.start < b.start; });
  return outages;
}

}  // namespace batchloop
