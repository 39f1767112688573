#include "clients/bridges/batsim/batsim_machine.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"
#include "simcore/simgrid/simgrid_machine.h"

namespace batchloop {

namespace {

Json DescribeHost(size_t id, const std::string& name, const char* default_role) {
  HostProperties properties = PropertiesOf(name);
  properties.own.try_emplace("role", default_role);
  return {{"id", id},
          {"name", name},
          {"state", "idle"},
          {"properties", properties.own},
          {"zone_properties", properties.of_zone}};
}

}  // namespace

BatsimMachine::BatsimMachine(const Machine& machine) : machine_(machine) {
  std::map<HostId, std::string> in_order;
  // Only those that Batsim would know: many schedulers take every resource for a compute node.
  for (const auto& [name, host] : machine.parts().storage) {
    if (PropertiesOf(name).own.contains("role")) in_order[host] = name;
  }
  for (const auto& [host, name] : in_order) storage_.push_back(name);
  for (const NodeGroup& group : machine.info().groups)
    NoteChange({group.nodes, group.power.initial_state});
}

Json BatsimMachine::Describe() const {
  const uint32_t num_nodes = machine_.num_nodes();
  Json nodes = Json::array();
  Json storage = Json::array();
  for (uint32_t id = 0; id < num_nodes; ++id)
    nodes.push_back(DescribeHost(id, machine_.NameOf(ResourceId{id}), ""));
  for (const std::string& name : storage_)
    storage.push_back(DescribeHost(num_nodes + storage.size(), name, "storage"));
  return {{"nb_resources", num_nodes + storage_.size()},
          {"nb_compute_resources", num_nodes},
          {"nb_storage_resources", storage_.size()},
          {"compute_resources", std::move(nodes)},
          {"storage_resources", std::move(storage)}};
}

absl::StatusOr<NodeSet> BatsimMachine::ReadNodes(const std::string& text) const {
  NodeList nodes;
  for (const absl::string_view part :
       absl::StrSplit(text, absl::ByAnyChar(" ,"), absl::SkipEmpty())) {
    const size_t dash = part.find('-');
    uint32_t first = 0;
    uint32_t last = 0;
    if (!absl::SimpleAtoi(part.substr(0, dash), &first) ||
        !absl::SimpleAtoi(part.substr(dash + 1), &last) || first > last ||
        last >= machine_.num_nodes()) {
      return BadInput("expected ids and ranges from 0 to {}, found {}", machine_.num_nodes() - 1,
                      Quoted(text));
    }
    nodes.Append(NodeRange{first, last + 1});
  }
  return NodeSet(nodes);
}

absl::StatusOr<Named<std::string>> BatsimMachine::ReadStorageMapping(const Json& mapping) const {
  Named<std::string> hosts;
  for (const auto& [label, id] : mapping.items()) {
    const uint64_t place = id.get<uint64_t>() - machine_.num_nodes();
    if (place >= storage_.size())
      return BadInput("storage_mapping: there is no storage resource {}", id.dump());
    hosts.emplace_back(label, storage_[place]);
  }
  return hosts;
}

NodeSet BatsimMachine::Sleepers(const NodeSet& nodes, uint32_t state) const {
  NodeSet sleepers;
  for (const NodeGroup& group : machine_.info().groups) {
    if (state < group.power.states.size() && group.power.states[state].role == PowerRole::kSleep)
      sleepers.Add(group.nodes.Intersection(nodes));
  }
  return sleepers;
}

void BatsimMachine::NoteRequest(const NodeSet& nodes, uint32_t state) {
  computing_.Remove(Sleepers(nodes, state));
  for (auto& [other, asleep] : asleep_) {
    if (other != state) asleep.Remove(nodes);
  }
  for (Request& earlier : requests_) earlier.awaited.Remove(nodes);
  requests_.push_back({{nodes, state}, nodes.Without(computing_).Without(asleep_[state])});
}

void BatsimMachine::NoteChange(const PowerChanged& change) {
  const NodeSet sleepers = Sleepers(change.nodes, change.state);
  asleep_[change.state].Add(sleepers);
  computing_.Add(change.nodes.Without(sleepers));
  for (Request& request : requests_) request.awaited.Remove(change.nodes);
}

std::vector<PowerChanged> BatsimMachine::TakeFulfilledRequests() {
  std::vector<PowerChanged> fulfilled;
  std::erase_if(requests_, [&fulfilled](const Request& request) {
    if (request.awaited.empty()) fulfilled.push_back(request.asked);
    return request.awaited.empty();
  });
  return fulfilled;
}

}  // namespace batchloop
