#include "simcore/formats/platforms/outage_reader.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "simcore/formats/platforms/batsim_events.h"
#include "simcore/formats/platforms/outage_rules.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/host_list.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// In the order of OutageKind.
constexpr std::string_view kOutageKinds[] = {"failure", "drain", "maintenance", "shutdown"};
constexpr std::pair<std::string_view, double> kPeriods[] = {{"hour", 3600},
                                                            {"hourly", 3600},
                                                            {"day", kSecondsInADay},
                                                            {"daily", kSecondsInADay},
                                                            {"night", kSecondsInADay},
                                                            {"nightly", kSecondsInADay},
                                                            {"week", 7 * kSecondsInADay},
                                                            {"weekly", 7 * kSecondsInADay}};

absl::StatusOr<double> ParsePeriod(std::string_view text) {
  for (const auto& [word, seconds] : kPeriods) {
    if (EqualIgnoringCase(text, word)) return seconds;
  }
  return ParseDuration(text);
}

// Reads the column of nodes.
class HostReader {
 public:
  explicit HostReader(HostNames hosts) : hosts_(hosts) {}

  absl::StatusOr<NodeSet> Read(std::string_view text) {
    if (EqualIgnoringCase(text, "all")) return NodeSet(NodeRange{0, hosts_.count});
    if (std::optional<NodeSet> ids = ReadHostIds(text, hosts_.count)) return *std::move(ids);
    ASSIGN_OR_RETURN(const std::vector<std::string> names, lists_.Expand(text));
    if (names.empty()) return Unknown(text);
    NodeList nodes;
    for (const std::string& name : names) {
      const std::optional<uint32_t> id = Find(name);
      if (!id) return Unknown(name);
      nodes.Append(NodeRange{*id, *id + 1});
    }
    return NodeSet(nodes);
  }

 private:
  absl::Status Unknown(std::string_view text) const {
    return BadInput("expected \"all\", {}, or names such as {}, found {}",
                    ExpectedHostIds(hosts_.count),
                    Quoted(hosts_.names.empty() ? "node0" : hosts_.names.front()), Quoted(text));
  }

  std::optional<uint32_t> Find(const std::string& name) {
    if (hosts_.names.empty()) {
      uint32_t id = 0;
      const bool known = name.starts_with("node") && absl::SimpleAtoi(name.substr(4), &id);
      return known && id < hosts_.count ? std::optional(id) : std::nullopt;
    }
    if (ids_.empty()) {
      for (uint32_t id = 0; id < hosts_.names.size(); ++id) ids_.emplace(hosts_.names[id], id);
    }
    const auto found = ids_.find(name);
    return found != ids_.end() ? std::optional(found->second) : std::nullopt;
  }

  HostNames hosts_;
  HostLists lists_;
  absl::flat_hash_map<std::string, uint32_t> ids_;  // It is filled when a row first needs it.
};

class RowReader {
 public:
  RowReader(const Header& header, HostNames hosts, const Calendar& calendar, bool day_first)
      : header_(header),
        hosts_(hosts),
        unix_start_(calendar.unix_start),
        dates_(calendar, day_first) {}

  absl::Status Read(std::string_view line, OutageTable& table) {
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
    absl::StatusOr<NodeSet> nodes = hosts_.Read(Field("nodes"));
    RETURN_IF_ERROR(WithContext("nodes", nodes.status()));
    outage.nodes = *std::move(nodes);
    ASSIGN_OR_RETURN(outage.kind, Kind());
    if (Field("every").empty()) {
      if (!Field("until").empty()) return BadInput("until: expected a period in the column every");
      table.outages.push_back(std::move(outage));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(table.series.emplace_back(), SeriesFrom(std::move(outage)));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<OutageKind> Kind() const {
    for (size_t kind = 0; kind < std::size(kOutageKinds); ++kind) {
      if (EqualIgnoringCase(Field("kind"), kOutageKinds[kind]))
        return static_cast<OutageKind>(kind);
    }
    return BadInput("kind: expected failure, drain, maintenance or shutdown, found {}",
                    Quoted(Field("kind")));
  }

  absl::StatusOr<OutageSeries> SeriesFrom(Outage first) {
    if (first.end == kNever) return BadInput("end: expected one, since the outage recurs");
    const absl::StatusOr<double> every = ParsePeriod(Field("every"));
    RETURN_IF_ERROR(WithContext("every", every.status()));
    OutageSeries series{std::move(first), *every};
    const double length = series.first.end - series.first.start;
    if (series.every <= length || series.every < 1) {
      return BadInput(
          "every: expected at least 1 s, and more than the {} s that it lasts, found {}", length,
          Quoted(Field("every")));
    }
    if (Field("until").empty()) return series;
    ASSIGN_OR_RETURN(series.until, Time("until"));
    if (series.until <= series.first.start)
      return BadInput("until: expected a time after the start");
    if (series.LastBy(series.until) > kMaxOccurrences)
      return PastLimit("until: the series is", "{} outages; leave it empty for no end",
                       kMaxOccurrences);
    return series;
  }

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
  HostReader hosts_;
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

absl::StatusOr<OutageTable> ReadOutages(const InputFile& file, HostNames hosts,
                                        const Calendar& calendar) {
  OutageTable table;
  if (LooksLikeBatsimEvents(file.content)) {
    ASSIGN_OR_RETURN(table.outages, ReadBatsimEvents(file, hosts.count));
    return table;
  }
  Lines lines(file.content);
  const std::optional<Header> header = FindHeader(lines, [](const Header& row) {
    return row.Find("start") && row.Find("end") && row.Find("nodes") && row.Find("kind");
  });
  if (!header) return BadInput("{}: expected a header with start, end, nodes and kind", file.name);
  const absl::StatusOr<bool> day_first = IsDayFirst(*header, lines);
  RETURN_IF_ERROR(WithContext(file.name, day_first.status()));
  RowReader reader(*header, hosts, calendar, *day_first);
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (line->starts_with('#')) continue;
    RETURN_IF_ERROR(
        WithContext(fmt::format("{}:{}", file.name, lines.number()), reader.Read(*line, table)));
    if (table.outages.size() + table.series.size() > kMaxOutages)
      return PastLimit(file.name + ": it is", "{} outages", kMaxOutages);
  }
  std::stable_sort(table.outages.begin(), table.outages.end(),
                   [](const Outage& a, const Outage& b) { return a.start < b.start; });
  return table;
}

}  // namespace batchloop
