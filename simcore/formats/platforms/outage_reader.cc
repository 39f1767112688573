#include "simcore/formats/platforms/outage_reader.h"

#include <algorithm>

#include "simcore/formats/platforms/batsim_events.h"
#include "simcore/formats/platforms/outage_rules.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

class RowReader {
 public:
  RowReader(const Header& header, uint32_t num_hosts, const Calendar& calendar, bool day_first)
      : header_(header),
        num_hosts_(num_hosts),
        unix_start_(calendar.unix_start),
        dates_(calendar, day_first) {}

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
    outage.nodes = EqualIgnoringCase(nodes, "all")
                       ? NodeSet(NodeRange{0, num_hosts_})
                       : ReadHostIds(nodes, num_hosts_).value_or(NodeSet());
    if (outage.nodes.empty()) {
      return BadInput("nodes: expected \"all\", or {}, found {}", ExpectedHostIds(num_hosts_),
                      Quoted(nodes));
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
    const absl::StatusOr<double> time = OnClock(Field(name));
    RETURN_IF_ERROR(WithContext(name, time.status()));
    return *time;
  }

  absl::StatusOr<double> OnClock(std::string_view text) {
    const absl::StatusOr<double> seconds = ParseDuration(text);
    if (!seconds.ok() && IsTime(text)) return dates_.Read(text);
    if (!seconds.ok()) return BadInput("expected seconds or a date, found {}", Quoted(text));
    // No log lasts from 1970 to its own start, so such a number is a Unix time.
    return unix_start_ >= kEarliestUnixTime && *seconds >= unix_start_ / 2 ? *seconds - unix_start_
                                                                           : *seconds;
  }

  const Header& header_;
  uint32_t num_hosts_;
  double unix_start_;
  DateReader dates_;
  std::vector<std::string_view> fields_;
};

absl::StatusOr<bool> IsDayFirst(const Header& header, Lines lines) {
  DateOrder order;
  std::vector<std::string_view> fields;
  while (const std::optional<std::string_view> line = lines.Next()) {
    SplitFields(*line, header.separator, fields);
    for (const std::string_view field : fields) order.Note(field);
  }
  return order.IsDayFirst();
}

}  // namespace

absl::StatusOr<std::vector<Outage>> ReadOutages(const InputFile& file, uint32_t num_hosts,
                                                const Calendar& calendar) {
  if (LooksLikeBatsimEvents(file.content)) return ReadBatsimEvents(file, num_hosts);
  Lines lines(file.content);
  const std::optional<Header> header = FindHeader(lines, [](const Header& row) {
    return row.Find("start") && row.Find("end") && row.Find("nodes") && row.Find("kind");
  });
  if (!header) return BadInput("{}: expected a header with start, end, nodes and kind", file.name);
  const absl::StatusOr<bool> day_first = IsDayFirst(*header, lines);
  RETURN_IF_ERROR(WithContext(file.name, day_first.status()));
  RowReader reader(*header, num_hosts, calendar, *day_first);
  std::vector<Outage> outages;
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->starts_with('#')) continue;
    absl::StatusOr<Outage> outage = reader.Read(*line);
    RETURN_IF_ERROR(WithContext(fmt::format("{}:{}", file.name, lines.number()), outage.status()));
    if (outages.size() == kMaxOutages)
      return PastLimit(file.name + ": it is", "{} outages", kMaxOutages);
    outages.push_back(*std::move(outage));
  }
  std::stable_sort(outages.begin(), outages.end(),
                   [](const Outage& a, const Outage& b) { return a.start < b.start; });
  return outages;
}

}  // namespace batchloop
