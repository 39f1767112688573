// What Slurm's tools write with --json, and what slurmrestd answers. Each version has other shapes.

#include <absl/strings/str_join.h>

#include <vector>

#include "simcore/formats/snapshots/state_record.h"
#include "simcore/formats/workloads/logs/column_names.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr int kDeepestField = 3;

bool IsWrappedNumber(const JsonValue& value) { return value.is_object() && value["set"].present(); }

// Of anything but a list or another object than {"set": true, "infinite": false, "number": 5}.
std::string ScalarText(const JsonValue& value) {
  if (!IsWrappedNumber(value))
    return value.present() && !value.is_object() && !value.is_array() ? value.AsWritten() : "";
  return value["set"].Flag(true) && !value["infinite"].Flag(false) ? ScalarText(value["number"])
                                                                   : "";
}

// As the text formats have it: "IDLE,DRAIN", or "cpu=4,mem=2048,gres/gpu=1".
std::string ListText(const JsonValue& list) {
  std::vector<std::string> items;
  list.ForEachElement([&items](const JsonValue& item) {
    if (!item.is_object()) return items.push_back(ScalarText(item));
    if (!item["type"].is_string()) return;
    const std::string name = ScalarText(item["name"]);
    items.push_back(fmt::format("{}{}{}={}", item["type"].Text(), name.empty() ? "" : "/", name,
                                ScalarText(item["count"])));
  });
  return absl::StrJoin(items, ",");
}

void Flatten(const JsonValue& object, const std::string& path, int depth, StateRecord& record) {
  object.ForEachMember([&](const std::string& key, const JsonValue& value) {
    const std::string name = path + BareName(key);
    if (!value.is_object() || IsWrappedNumber(value)) {
      record.fields[name] = value.is_array() ? ListText(value) : ScalarText(value);
    } else if (depth < kDeepestField) {
      Flatten(value, name, depth + 1, record);
    }
  });
}

// The CPUs that a running job has on each of its nodes, in their order.
std::string CpusByNode(const JsonValue& job) {
  const JsonValue resources = job["job_resources"];
  const JsonValue nodes = resources["nodes"];
  std::vector<std::string> counts;
  const auto add = [&counts](const JsonValue& node) {
    const JsonValue cpus = node["cpus"];
    counts.push_back(cpus.is_object() ? ScalarText(cpus["count"]) : ScalarText(cpus));
  };
  if (const JsonValue list = nodes["allocation"]; list.is_array()) list.ForEachElement(add);
  if (const JsonValue by_index = resources["allocated_nodes"]; by_index.is_object())
    by_index.ForEachMember(
        [&add](const std::string& /*index*/, const JsonValue& node) { add(node); });
  return absl::StrJoin(counts, ",");
}

// Gives the names of the text formats to what has others in JSON.
void MatchTextFormats(const JsonValue& entry, StateRecord& record) {
  auto& fields = record.fields;
  if (record.kind == RecordKind::kJob) {
    std::string nodes = record.Text({"nodes"});
    fields.erase("nodes");  // which is their number in squeue's table
    fields["nodelist"] = std::move(nodes);
    fields["cpusbynode"] = CpusByNode(entry);
  } else if (const JsonValue cores = entry["core_specializations"]; cores.is_array()) {
    cores.ForEachElement([&fields](const JsonValue& part) {
      fields["nodename"] += ScalarText(part["node"]) + " ";
      fields["coreids"] += ScalarText(part["core"]) + " ";
    });
  }
}

}  // namespace

absl::StatusOr<FileFacts> ReadJsonRecords(const InputFile& file, Findings& findings,
                                          RecordVisitor visit) {
  const JsonDocument document(file, findings);
  RETURN_IF_ERROR(findings.status());
  const JsonValue root = document.root();
  const JsonValue shares = root["shares"];
  const std::pair<JsonValue, RecordKind> lists[] = {
      {root.is_array() ? root : root["jobs"], RecordKind::kJob},
      {root["nodes"], RecordKind::kNodes},
      {root["sinfo"], RecordKind::kNodes},
      {root["reservations"], RecordKind::kReservation},
      {shares.is_object() ? shares["shares"] : shares, RecordKind::kUsage}};
  std::optional<FileFacts> found;
  for (const auto& list : lists) {
    if (!list.first.is_array()) continue;
    const RecordKind kind = list.second;
    found = found.value_or(FileFacts{});
    found->lists_reservations |= kind == RecordKind::kReservation;
    if (kind == RecordKind::kJob) found->written_at = ScalarText(root["last_update"]);
    list.first.ForEachElement([&](const JsonValue& entry) {
      if (!entry.is_object()) return entry.Expected("an object");
      StateRecord record{kind, entry.Where(), true};
      Flatten(entry, "", 1, record);
      MatchTextFormats(entry, record);
      visit(record);
    });
  }
  RETURN_IF_ERROR(findings.status());
  if (found) return *found;
  return BadInput(
      "{}: expected Slurm's JSON with a list of jobs, nodes, sinfo, reservations or shares",
      file.name);
}

}  // namespace batchloop
