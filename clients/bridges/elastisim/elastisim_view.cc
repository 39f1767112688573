#include "clients/bridges/elastisim/elastisim_view.h"

#include <fmt/format.h>

namespace batchloop {

namespace {

enum NodeType : uint8_t { kPlain, kWithBurstBuffer, kWithWideStripedBurstBuffer };
enum NodeState : uint8_t { kFree, kAllocated, kReserved };

}  // namespace

ElastiSimView::ElastiSimView(const Machine& machine)
    : machine_(machine),
      nodes_(machine.num_nodes()),
      changed_nodes_(NodeRange{0, machine.num_nodes()}) {}

uint32_t ElastiSimView::Add(Entry job) {
  changed_jobs_.insert(jobs_.size());
  jobs_.push_back(std::move(job));
  return jobs_.size() - 1;
}

ElastiSimView::Entry& ElastiSimView::Change(uint32_t id) {
  changed_jobs_.insert(id);
  return jobs_[id];
}

void ElastiSimView::Place(uint32_t id, NodeList held, NodeList assigned) {
  Entry& job = Change(id);
  const auto reserved = [&job] { return NodeSet(job.assigned).Without(NodeSet(job.held)); };
  ForEachNode(job.held, [&](uint32_t node) { std::erase(nodes_[node].holders, id); });
  ForEachNode(reserved(), [&](uint32_t node) { --nodes_[node].reservations; });
  for (const NodeList* nodes : {&job.held, &job.assigned, &held, &assigned})
    changed_nodes_.Add(NodeSet(*nodes));
  job.held = std::move(held);
  job.assigned = std::move(assigned);
  ForEachNode(job.held, [&](uint32_t node) { nodes_[node].holders.push_back(id); });
  ForEachNode(reserved(), [&](uint32_t node) { ++nodes_[node].reservations; });
}

void ElastiSimView::SetOffline(const NodeSet& nodes, bool offline) {
  ForEachNode(nodes, [&](uint32_t node) { nodes_[node].offline = offline; });
  changed_nodes_.Add(nodes);
}

void ElastiSimView::MoveChangesTo(Json& message) {
  Json& jobs = message["jobs"] = Json::array();
  for (const uint32_t id : std::exchange(changed_jobs_, {})) jobs.push_back(DescribeJob(id));
  Json& nodes = message["nodes"] = Json::array();
  ForEachNode(std::exchange(changed_nodes_, {}),
              [&](uint32_t id) { nodes.push_back(DescribeNode(id)); });
}

Json ElastiSimView::DescribeNode(uint32_t id) const {
  const Node& node = nodes_[id];
  const HostKind& kind = machine_.KindOf(Machine::HostOf(ResourceId{id}));
  uint32_t busy_gpus = 0;
  for (const uint32_t job : node.holders) busy_gpus += jobs_[job].gpus_per_node;
  Json gpus = Json::array();
  for (uint32_t gpu = 0; gpu < kind.gpus; ++gpu)
    gpus.push_back({{"id", gpu}, {"state", gpu < busy_gpus ? kAllocated : kFree}});
  NodeType type = kPlain;
  if (kind.burst_buffer)
    type = kind.burst_buffer->wide_striping ? kWithWideStripedBurstBuffer : kWithBurstBuffer;
  // ElastiSim has no outages, and its schedulers leave a reserved node alone.
  const NodeState idle_state = node.reservations > 0 || node.offline ? kReserved : kFree;
  return {{"id", id},
          {"type", type},
          {"state", node.holders.empty() ? idle_state : kAllocated},
          {"assigned_jobs", node.holders},
          {"gpus", std::move(gpus)}};
}

Json ElastiSimView::DescribeJob(uint32_t id) const {
  const Entry& job = jobs_[id];
  const JobRequest& request = *job.request;
  const auto span = [](double from, double to) { return from < 0 || to < 0 ? -1 : to - from; };
  Json json = {{"id", id},
               {"type", request.type},
               {"state", job.state},
               {"walltime", request.walltime != kNever ? request.walltime : 0},
               {"submit_time", request.submit_time},
               {"start_time", job.start},
               {"end_time", job.end},
               {"wait_time", span(request.submit_time, job.start)},
               {"makespan", span(job.start, job.end)},
               {"turnaround_time", span(request.submit_time, job.end)},
               {"assigned_nodes", Json::array()},
               {"assigned_num_gpus_per_node", job.gpus_per_node},
               {"total_phase_count", std::llround(job.total_phases)},
               {"completed_phases", std::llround(job.progress * job.total_phases)}};
  for (const auto& [key, range] : {std::pair<std::string, CountRange>{"num_nodes", request.nodes},
                                   {"num_gpus_per_node", request.gpus_per_node}}) {
    if (request.type == JobType::kRigid) {
      json[key] = range.min;
    } else {
      json[key + "_min"] = range.min;
      json[key + "_max"] = range.max;
    }
  }
  ForEachNode(job.assigned, [&json](uint32_t node) { json["assigned_nodes"].push_back(node); });
  for (const auto& [name, value] : request.arguments)
    json["arguments"][name] = fmt::format("{}", value);
  for (const auto& [name, text] : request.text_arguments) json["arguments"][name] = text;
  for (const auto& [name, text] : request.attributes) json["attributes"][name] = text;
  // elastisim-python shares one dictionary between all jobs that come without their own.
  json["runtime_arguments"] =
      job.runtime_arguments.is_object() ? job.runtime_arguments : Json::object();
  return json;
}

}  // namespace batchloop
