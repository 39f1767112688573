#include "proto/wire/parts.h"

#include <absl/strings/ascii.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include "absl/strings/escaping.h"
#include "proto/wire/declared_field.h"
#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

void CountRangeToWire(CountRange range, v1::CountRange& out) {
  out.set_min(range.min);
  out.set_max(range.max);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
// A field that has its default is left out.
#define WRITE_FIELD(Type, name, default_value, rule)             \
  if (const Type unset = default_value; request.name != unset) { \
    BATCHLOOP_SET_FIELD(out, name, request.name)                 \
  }
#define READ_FIELD(Type, name, default_value, rule)       \
  {                                                       \
    BATCHLOOP_FIND_FIELD(in, name, default_value);        \
    if (present) AssignFromWire(in.name(), request.name); \
  }
// NOLINTEND(bugprone-macro-parentheses)

template <typename Request, typename Message>
void WriteSchedulerFields(const Request& request, Message& out) {
  BATCHLOOP_SCHEDULER_FIELDS(WRITE_FIELD)
}

template <typename Message>
void ReadSchedulerFields(const Message& in, JobRequest& request) {
  BATCHLOOP_SCHEDULER_FIELDS(READ_FIELD)
}

void ResourcesToWire(const ResourceRequest& asked, v1::JobRequest& out) {
  out.set_num_cores(asked.num_cores);
  if (asked.cores_per_node != CountRange{})
    CountRangeToWire(asked.cores_per_node, *out.mutable_cores_per_node());
  out.set_num_gpus(asked.num_gpus);
  out.set_num_hosts(asked.num_hosts);
  out.set_memory_per_node(asked.memory_per_node);
  out.set_memory_per_core(asked.memory_per_core);
  out.set_gpu_type(WireText(asked.gpu_type));
  out.set_features(WireText(asked.features));
  out.set_qos(WireText(asked.qos));
  out.set_exclusive(asked.exclusive);
  out.set_spreads(asked.spreads);
}

ResourceRequest ResourcesFromWire(const v1::JobRequest& request) {
  return {.num_cores = request.num_cores(),
          .cores_per_node = {request.cores_per_node().min(), request.cores_per_node().max()},
          .num_gpus = request.num_gpus(),
          .num_hosts = request.num_hosts(),
          .memory_per_node = request.memory_per_node(),
          .memory_per_core = request.memory_per_core(),
          .gpu_type = request.gpu_type(),
          .features = request.features(),
          .qos = request.qos(),
          .exclusive = request.exclusive(),
          .spreads = request.spreads()};
}

}  // namespace

void ToWire(const Named<std::string>& values, Repeated<v1::NamedText>& out) {
  for (const auto& [name, value] : values) {
    v1::NamedText& entry = *out.Add();
    entry.set_name(WireText(name));
    entry.set_value(WireText(value));
  }
}

Named<std::string> FromWire(const Repeated<v1::NamedText>& values) {
  Named<std::string> named;
  for (const v1::NamedText& entry : values) named.emplace_back(entry.name(), entry.value());
  return named;
}

std::string WireText(std::string_view text) {
  rapidjson::MemoryStream bytes(text.data(), text.size());
  for (unsigned character = 0; bytes.Tell() < text.size();) {
    if (!rapidjson::UTF8<>::Decode(bytes, &character))
      return absl::CHexEscape({text.data(), text.size()});
  }
  return std::string(text);
}

std::string WireReason(const absl::Status& status) {
  if (status.ok()) return {};
  if (const std::optional<Reason> reason = ReasonOf(status)) return std::string(NameOf(*reason));
  return absl::AsciiStrToLower(absl::StatusCodeToString(status.code()));
}

void ToWire(const absl::Status& status, v1::Error& out) {
  out.set_code(status.raw_code());
  out.set_message(WireText(MessageOf(status)));
  out.set_reason(WireReason(status));
}

absl::Status FromWire(const v1::Error& error) {
  return WithReason(ReasonNamed(error.reason()),
                    {static_cast<absl::StatusCode>(error.code()), error.message()});
}

void ToWire(std::span<const NodeRange> ranges, Repeated<v1::NodeRange>& out) {
  for (const NodeRange range : ranges) {
    v1::NodeRange& entry = *out.Add();
    entry.set_first(range.begin);
    entry.set_count(range.size());
  }
}

NodeList FromWire(const Repeated<v1::NodeRange>& ranges) {
  NodeList nodes;
  for (const v1::NodeRange& range : ranges) {
    nodes.Append(NodeRange{range.first(), range.first() + range.count()});
  }
  return nodes;
}

void ToWire(const Named<double>& values, Repeated<v1::NamedNumber>& out) {
  for (const auto& [name, value] : values) {
    v1::NamedNumber& entry = *out.Add();
    entry.set_name(WireText(name));
    entry.set_value(value);
  }
}

Named<double> FromWire(const Repeated<v1::NamedNumber>& values) {
  Named<double> named;
  for (const v1::NamedNumber& entry : values) named.emplace_back(entry.name(), entry.value());
  return named;
}

void ToWire(const JobRequest& request, v1::JobRequest& out) {
  out.set_id(WireText(request.id));
  out.set_type(EnumToWire(request.type));
  out.set_submit_time(request.submit_time);
  if (request.walltime != kNever) out.set_walltime(request.walltime);
  CountRangeToWire(request.nodes, *out.mutable_num_nodes());
  if (request.gpus_per_node.max > 0)
    CountRangeToWire(request.gpus_per_node, *out.mutable_gpus_per_node());
  ToWire(request.arguments, *out.mutable_arguments());
  ToWire(request.text_arguments, *out.mutable_text_arguments());
  ToWire(request.attributes, *out.mutable_attributes());
  out.set_num_nodes_pref(request.preferred_nodes);
  WriteSchedulerFields(request, out);
  if (!request.resources.is_default()) ResourcesToWire(*request.resources, out);
  for (const SpeedupPoint& point : request.speedup->points) {
    v1::SpeedupPoint& entry = *out.add_speedup();
    entry.set_nodes(point.nodes);
    entry.set_speedup(point.speedup);
  }
  out.set_resize_seconds(request.resize_seconds);
}

JobRequest FromWire(const v1::JobRequest& request) {
  JobRequest read{.id = request.id(),
                  .type = EnumFromWire<JobType>(request.type()),
                  .submit_time = request.submit_time(),
                  .walltime = request.has_walltime() ? request.walltime() : kNever,
                  .nodes = {request.num_nodes().min(), request.num_nodes().max()},
                  .gpus_per_node = {request.gpus_per_node().min(), request.gpus_per_node().max()},
                  .arguments = FromWire(request.arguments()),
                  .text_arguments = FromWire(request.text_arguments()),
                  .attributes = FromWire(request.attributes()),
                  .preferred_nodes = request.num_nodes_pref()};
  ReadSchedulerFields(request, read);
  read.resources = ResourcesFromWire(request);
  SpeedupCurve curve;
  for (const v1::SpeedupPoint& point : request.speedup())
    curve.points.push_back({point.nodes(), point.speedup()});
  read.speedup = std::move(curve);
  read.resize_seconds = request.resize_seconds();
  return read;
}

void ToWire(const LinkShares& shares, v1::LinkShares& out) {
  out.set_host_links(shares[LinkClass::kHost]);
  out.set_switch_links(shares[LinkClass::kSwitch]);
  out.set_global_links(shares[LinkClass::kGlobal]);
  out.set_file_system_links(shares[LinkClass::kFileSystem]);
}

LinkShares FromWire(const v1::LinkShares& shares) {
  return {{shares.has_host_links() ? shares.host_links() : 1,
           shares.has_switch_links() ? shares.switch_links() : 1,
           shares.has_global_links() ? shares.global_links() : 1,
           shares.has_file_system_links() ? shares.file_system_links() : 1}};
}

void ToWire(const Subscriptions& subscriptions, v1::Subscriptions& out) {
  out.set_submissions(subscriptions.submissions);
  out.set_job_ends(subscriptions.job_ends);
  out.set_resizes(subscriptions.resizes);
  out.set_scheduling_points(subscriptions.scheduling_points);
  out.set_interval(subscriptions.interval);
  out.set_min_interval(subscriptions.min_interval);
  out.set_file_system_load(subscriptions.file_system_load);
  out.set_next_event_time(subscriptions.next_event_time);
  out.set_power_draw(subscriptions.power_draw);
}

Subscriptions FromWire(const v1::Subscriptions& subscriptions) {
  return {.submissions = subscriptions.submissions(),
          .job_ends = subscriptions.job_ends(),
          .resizes = subscriptions.resizes(),
          .scheduling_points = subscriptions.scheduling_points(),
          .interval = subscriptions.interval(),
          .min_interval = subscriptions.min_interval(),
          .file_system_load = subscriptions.file_system_load(),
          .next_event_time = subscriptions.next_event_time(),
          .power_draw = subscriptions.power_draw()};
}

void ToWire(const PowerChanged& change, v1::PowerChanged& out) {
  ToWire(change.nodes.ranges(), *out.mutable_nodes());
  out.set_state(change.state);
}

PowerChanged FromWire(const v1::PowerChanged& change) {
  return {NodeSet(FromWire(change.nodes())), change.state()};
}

void ToWire(const LinkLayout& layout, Repeated<v1::GroupLinks>& out) {
  for (const GroupLinks& links : layout) {
    v1::GroupLinks& entry = *out.Add();
    entry.set_group(links.group);
    entry.set_other_group(links.other_group);
    entry.set_count(links.count);
  }
}

LinkLayout FromWire(const Repeated<v1::GroupLinks>& layout) {
  LinkLayout read;
  for (const v1::GroupLinks& links : layout)
    read.push_back({links.group(), links.other_group(), links.count()});
  return read;
}

void ToWire(const std::vector<FreeTrees>& switches, Repeated<v1::FreeTrees>& out) {
  for (const FreeTrees& slots : switches) {
    v1::FreeTrees& entry = *out.Add();
    entry.set_tree_switch(slots.tree_switch);
    entry.set_trees(slots.trees);
    entry.set_streaming_trees(slots.streaming_trees);
  }
}

std::vector<FreeTrees> FromWire(const Repeated<v1::FreeTrees>& switches) {
  std::vector<FreeTrees> read;
  for (const v1::FreeTrees& slots : switches)
    read.push_back({slots.tree_switch(), slots.trees(), slots.streaming_trees()});
  return read;
}

void ToWire(const Counts& counts, v1::Counts& out) {
  out.set_queued(counts.queued);
  out.set_running(counts.running);
  out.set_completed(counts.completed);
  out.set_killed(counts.killed);
  out.set_rejected(counts.rejected);
  out.set_failed(counts.failed);
  out.set_free_nodes(counts.free_nodes);
  out.set_allocated_nodes(counts.allocated_nodes);
  out.set_reserved_nodes(counts.reserved_nodes);
  out.set_offline_nodes(counts.offline_nodes);
  out.set_offloaded_operations(counts.offloaded_operations);
  out.set_offload_fallbacks(counts.offload_fallbacks);
  out.set_rewirings(counts.rewirings);
  out.set_suspended(counts.suspended);
  out.set_allocated_cores(counts.allocated_cores);
  out.set_allocated_gpus(counts.allocated_gpus);
  out.set_allocated_memory(counts.allocated_memory);
}

Counts FromWire(const v1::Counts& counts) {
  return {.queued = counts.queued(),
          .running = counts.running(),
          .completed = counts.completed(),
          .killed = counts.killed(),
          .rejected = counts.rejected(),
          .failed = counts.failed(),
          .free_nodes = counts.free_nodes(),
          .allocated_nodes = counts.allocated_nodes(),
          .reserved_nodes = counts.reserved_nodes(),
          .offline_nodes = counts.offline_nodes(),
          .offloaded_operations = counts.offloaded_operations(),
          .offload_fallbacks = counts.offload_fallbacks(),
          .rewirings = counts.rewirings(),
          .suspended = counts.suspended(),
          .allocated_cores = counts.allocated_cores(),
          .allocated_gpus = counts.allocated_gpus(),
          .allocated_memory = counts.allocated_memory()};
}

void ToWire(const FileSystemRates& rates, v1::FileSystemRates& out) {
  out.set_read_bytes_per_second(rates.read_bytes_per_second);
  out.set_write_bytes_per_second(rates.write_bytes_per_second);
}

FileSystemRates FromWire(const v1::FileSystemRates& rates) {
  return {rates.read_bytes_per_second(), rates.write_bytes_per_second()};
}

}  // namespace batchloop
