#include "simcore/formats/platforms/batsim_events.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "simcore/formats/platforms/outage_rules.h"
#include "simcore/formats/text/delimited_text.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMaxEvents = 2 * kMaxOutages;  // a start and an end for each
constexpr std::string_view kBlanks = " \t\r\n";

struct MachineEvent {
  double time = 0;
  bool unavailable = false;
  NodeSet hosts;
  std::string place;  // for messages
};

// Empty if the text has only blanks.
std::string_view WithoutLeadingBlanks(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(kBlanks)));
}

bool IsComment(std::string_view line) {
  line = WithoutLeadingBlanks(line);
  return line.starts_with('#') || line.starts_with("//");
}

bool IsList(std::string_view text) {
  text = WithoutLeadingBlanks(text);
  return text.starts_with('[') && WithoutLeadingBlanks(text.substr(1)).starts_with('{');
}

NodeSet ReadHosts(const JsonValue& resources, uint32_t num_hosts) {
  std::string text;
  if (resources.is_array()) {
    resources.ForEachElement([&text](const JsonValue& id) { text += id.AsWritten() + ' '; });
  } else {
    text = resources.AsWritten();
  }
  const std::optional<NodeSet> hosts = ReadHostIds(text, num_hosts);
  if (!hosts) resources.Expected(ExpectedHostIds(num_hosts));
  return hosts.value_or(NodeSet());
}

void AddEvent(const JsonValue& value, uint32_t num_hosts, std::vector<MachineEvent>& events) {
  if (!value.is_object()) return value.Expected("an event");
  if (events.size() == kMaxEvents) return value.Fail(PastLimit("it is", "{} events", kMaxEvents));
  const JsonValue type = value["type"];
  const std::string name = type.Text();
  const bool unavailable = EqualIgnoringCase(name, "machine_unavailable");
  if (!unavailable && !EqualIgnoringCase(name, "machine_available")) {
    return type.Fail(
        fmt::format("expected machine_unavailable or machine_available, found {}; Batsim only "
                    "forwards other events to its scheduler, which batchloop cannot do",
                    Quoted(name)));
  }
  events.push_back({value["timestamp"].Number(0, limits::kSeconds), unavailable,
                    ReadHosts(value["resources"], num_hosts), value.Where()});
}

absl::StatusOr<std::vector<MachineEvent>> ReadEvents(const InputFile& file, uint32_t num_hosts) {
  std::vector<MachineEvent> events;
  Findings findings;
  if (IsList(file.content)) {
    const JsonDocument document(file, findings);
    document.root().ForEachElement(
        [&](const JsonValue& event) { AddEvent(event, num_hosts, events); });
    RETURN_IF_ERROR(findings.status());
    return events;
  }
  Lines lines(file.content);
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (IsComment(*line)) continue;
    const std::string place = fmt::format("{}:{}", file.name, lines.number());
    const JsonDocument document({place, std::string(*line)}, findings);
    if (findings.failed())
      return BadInput("{}: expected one whole JSON object on each line, found {}", place,
                      Quoted(*line));
    AddEvent(document.root(), num_hosts, events);
    RETURN_IF_ERROR(findings.status());
  }
  return events;
}

// Pairs each host's events, which must come in the order of time.
class Drains {
 public:
  absl::Status Apply(const MachineEvent& event) {
    for (const NodeRange range : event.hosts.ranges()) {
      SplitAt(range.begin);
      SplitAt(range.end);
      RETURN_IF_ERROR(event.unavailable ? Begin(range, event.time) : End(range, event.time));
    }
    if (ended_.size() > kMaxOutages) return PastLimit("it is", "{} outages", kMaxOutages);
    return absl::OkStatus();
  }

  std::vector<Outage> Finish() {
    for (const auto& [first, open] : open_)
      ended_[{open.start, kNever}].push_back({first, open.end});
    std::vector<Outage> outages;
    outages.reserve(ended_.size());
    for (const auto& [times, hosts] : ended_)
      outages.push_back({OutageKind::kDrain, times.first, times.second, NodeSet(hosts)});
    return outages;
  }

 private:
  // Hosts in a row that have been unavailable since the same time.
  struct Open {
    uint32_t end = 0;  // the id after the last
    double start = 0;
  };

  // After this, no entry of `open_` has both `host` and the host before it.
  void SplitAt(uint32_t host) {
    const auto after = open_.lower_bound(host);
    if (after == open_.begin()) return;
    Open& before = std::prev(after)->second;
    if (before.end <= host) return;
    open_[host] = before;
    before.end = host;
  }

  absl::Status Begin(NodeRange hosts, double time) {
    if (const auto open = open_.lower_bound(hosts.begin);
        open != open_.end() && open->first < hosts.end) {
      return BadInput("expected available resources, but {} has been unavailable since {} s",
                      open->first, open->second.start);
    }
    open_[hosts.begin] = {hosts.end, time};
    return absl::OkStatus();
  }

  absl::Status End(NodeRange hosts, double time) {
    for (uint32_t host = hosts.begin; host < hosts.end;) {
      const auto open = open_.extract(host);
      if (open.empty())
        return BadInput("expected unavailable resources, but {} is available before {} s", host,
                        time);
      ended_[{open.mapped().start, time}].push_back({host, open.mapped().end});
      host = open.mapped().end;
    }
    return absl::OkStatus();
  }

  std::map<uint32_t, Open> open_;                                      // by first host
  std::map<std::pair<double, double>, std::vector<NodeRange>> ended_;  // by start and end
};

}  // namespace

bool LooksLikeBatsimEvents(std::string_view text) {
  Lines lines(text);
  std::optional<std::string_view> line = lines.Next();
  while (line && IsComment(*line)) line = lines.Next();
  return IsList(text) || (line && WithoutLeadingBlanks(*line).starts_with('{'));
}

absl::StatusOr<std::vector<Outage>> ReadBatsimEvents(const InputFile& file, uint32_t num_hosts) {
  ASSIGN_OR_RETURN(std::vector<MachineEvent> events, ReadEvents(file, num_hosts));
  // As in Batsim, the file may be in any order, and at one instant hosts return before they leave.
  std::stable_sort(events.begin(), events.end(), [](const MachineEvent& a, const MachineEvent& b) {
    return std::tie(a.time, a.unavailable) < std::tie(b.time, b.unavailable);
  });
  Drains drains;
  for (const MachineEvent& event : events)
    RETURN_IF_ERROR(WithContext(event.place, drains.Apply(event)));
  return drains.Finish();
}

}  // namespace batchloop
