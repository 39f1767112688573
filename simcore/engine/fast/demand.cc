#include "simcore/engine/fast/demand.h"

#include <algorithm>
#include <utility>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

// The parts of a node. Own links follow.
enum NodePart : uint32_t { kCpu, kDiskRead, kDiskWrite, kDiskBoth, kFirstOwnLink };

ResourceKey KeyOf(const Link& link) { return link.id; }
ResourceKey KeyOf(HostId host, uint32_t part) { return uint64_t{part + 1} << 32 | Raw(host); }

}  // namespace

ResourceKey CpuKeyOf(HostId host) { return KeyOf(host, kCpu); }

void Demand::AddLoad(double elapsed, Load& load) const {
  if (elapsed >= latency_ && least_seconds_ > 0) AddLoadAtRate(1 / least_seconds_, 1, load);
}

void Demand::AddLoadAtRate(double rate, double copies, Load& load) const {
  const double total = rate * copies;
  for (const auto& [cohort, core_seconds] : core_seconds_by_cohort_) {
    const double cores = total * core_seconds;
    placement_->cohorts[cohort].ForEachMember(
        [&](ResourceId node) { load.busy_cores[Raw(node)] += cores; });
  }
  load.network += total * network_seconds_;
  load.file_system.read_bytes_per_second += total * file_system_bytes_.read_bytes_per_second;
  load.file_system.write_bytes_per_second += total * file_system_bytes_.write_bytes_per_second;
  for (const auto& [link, bytes] : fat_pipes_) {
    auto& largest = load.fat_pipes[link->id];
    largest = {link, std::max(largest.second, rate * bytes)};
  }
}

DemandBuilder::DemandBuilder(const Machine& machine, std::shared_ptr<const Placement> placement,
                             uint32_t activities)
    : machine_(machine), activities_(activities), demand_(std::make_shared<Demand>()) {
  demand_->placement_ = std::move(placement);
}

const Route* DemandBuilder::RouteOrNull(HostId from, HostId to) {
  if (!status_.ok()) return nullptr;
  const absl::StatusOr<const Route*> route = machine_.RouteBetween(from, to);
  if (route.ok()) return *route;
  status_ = route.status();
  return nullptr;
}

void DemandBuilder::AddRoute(const Route& route, double pairs, double bytes) {
  demand_->latency_ = std::max(demand_->latency_, route.latency);
  const double window_seconds = 2 * route.latency * bytes / machine_.tcp_window_bytes();
  demand_->least_seconds_ = std::max(demand_->least_seconds_, window_seconds);
  for (const Link* link : route.links) {
    const auto [entry, added] = link_index_.try_emplace(link, link_bytes_.size());
    if (added) link_bytes_.emplace_back(link, 0);
    double& amount = link_bytes_[entry->second].second;
    amount = link->fatpipe ? std::max(amount, bytes) : amount + pairs * bytes;
  }
}

void DemandBuilder::AddPairs(HostId from, HostId to, double pairs, double bytes) {
  if (pairs <= 0 || bytes <= 0) return;
  if (const Route* route = RouteOrNull(from, to)) AddRoute(*route, pairs, bytes);
}

void DemandBuilder::AddSelfTraffic(uint32_t cohort, double bytes) {
  if (bytes <= 0) return;
  const HostId host = demand_->placement_->cohorts[cohort].host;
  if (const Route* route = RouteOrNull(host, host)) {
    if (route->crosses_own_links) self_bytes_ = bytes;
    AddRoute(*route, 1, bytes);
  }
}

void DemandBuilder::AddOwnUse(uint32_t cohort, uint32_t part, bool contended, double capacity,
                              double amount, double users) {
  if (contended) {
    const HostId host = demand_->placement_->cohorts[cohort].host;
    demand_->uses_.push_back({KeyOf(host, part), capacity, users, amount});
  } else {
    demand_->least_seconds_ = std::max(demand_->least_seconds_, amount * users / capacity);
  }
}

void DemandBuilder::AddOwnTraffic(uint32_t cohort, double sent, double received, double users) {
  const Placement& placement = *demand_->placement_;
  const Cohort& nodes = placement.cohorts[cohort];
  const double to_self = std::exchange(self_bytes_, 0);
  uint32_t part = kFirstOwnLink;
  for (const OwnLink& link : nodes.kind->own_links) {
    const double bytes = (link.sends ? sent : 0) + (link.receives ? received : 0) + to_self;
    if (bytes > 0 && users > 0) {
      AddOwnUse(cohort, part, placement.contention.links, link.bytes_per_second, bytes, users);
      AddLinkLoad(link.role, link.bytes_per_second, bytes * users * nodes.size,
                  demand_->network_seconds_, demand_->file_system_bytes_);
    }
    ++part;
  }
}

void DemandBuilder::AddCpu(uint32_t cohort, double core_seconds, double users) {
  if (core_seconds <= 0) return;
  const Placement& placement = *demand_->placement_;
  const Contention& contention = placement.contention;
  if (contention.speed_varies && !contention.cpus) {
    AddOwnUse(cohort, kCpu, true, 1, core_seconds, users);
  } else {
    demand_->least_seconds_ = std::max(demand_->least_seconds_, core_seconds);
    AddOwnUse(cohort, kCpu, placement.contention.cpus, placement.cohorts[cohort].kind->cores,
              core_seconds, users);
  }
  demand_->core_seconds_by_cohort_.emplace_back(cohort, core_seconds * users);
}

void DemandBuilder::AddDisk(uint32_t cohort, Direction direction, double bytes, double users) {
  const Placement& placement = *demand_->placement_;
  const BurstBuffer& disk = placement.cohorts[cohort].kind->burst_buffer.value();
  const bool contended = placement.contention.disks;
  if (direction == Direction::kRead) {
    AddOwnUse(cohort, kDiskRead, contended, disk.read_bytes_per_second, bytes, users);
  } else {
    AddOwnUse(cohort, kDiskWrite, contended, disk.write_bytes_per_second, bytes, users);
  }
  AddOwnUse(cohort, kDiskBoth, contended,
            std::max(disk.read_bytes_per_second, disk.write_bytes_per_second), bytes, users);
}

absl::StatusOr<WorkHandle> DemandBuilder::Finish() && {
  RETURN_IF_ERROR(status_);
  Demand& demand = *demand_;
  for (const auto& [link, bytes] : link_bytes_) {
    if (link->fatpipe) {
      demand.least_seconds_ = std::max(demand.least_seconds_, bytes / link->bytes_per_second);
      demand.fat_pipes_.emplace_back(link, bytes);
    } else {
      demand.uses_.push_back({KeyOf(*link), link->bytes_per_second, activities_, bytes});
      AddLinkLoad(link->role, link->bytes_per_second, bytes * activities_, demand.network_seconds_,
                  demand.file_system_bytes_);
    }
  }
  if (demand.uses_.empty()) demand.fixed_seconds_ = demand.latency_ + demand.least_seconds_;
  return WorkHandle(std::move(demand_));
}

}  // namespace batchloop
