#include "server/hosting/step_many.h"

#include <absl/container/flat_hash_map.h>

#include <thread>

#include "proto/wire/wire.h"
#include "server/hosting/allowance.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status StepOne(const SimulationTable& table, const Account& caller,
                     const v1::StepRequest& request, Deadline deadline,
                     v1::StepStreamResponse& result) {
  const absl::StatusOr<SimulationTable::Pointer> simulation =
      table.Find(caller, request.simulation_id(), Right::kChange);
  absl::Status status = simulation.ok()
                            ? (*simulation)->Step(request, deadline, *result.mutable_response())
                            : simulation.status();
  if (!status.ok()) ToWire(status, *result.mutable_error());
  return status;
}

void StepMany(const SimulationTable& table, const Account& caller,
              const v1::StepManyRequest& request, Deadline deadline,
              v1::StepManyResponse& response) {
  static const size_t cores = ReadAllowance().cores;
  // One thread for each lane. All steps of a simulation stay in one, in their order.
  std::vector<std::vector<int>> lanes(1);
  absl::flat_hash_map<pid_t, size_t> lane_of_worker;
  absl::flat_hash_map<std::string, size_t> lane_of_simulation;
  for (int i = 0; i < request.requests_size(); ++i) {
    response.add_results();
    const auto [entry, added] = lane_of_simulation.try_emplace(request.requests(i).simulation_id());
    if (const auto simulation = table.Find(caller, entry->first, Right::kChange);
        added && simulation.ok()) {
      const size_t next_lane = lane_of_worker.size() % cores;
      entry->second =
          lane_of_worker.try_emplace((*simulation)->worker_hint(), next_lane).first->second;
    }
    lanes.resize(std::max(lanes.size(), entry->second + 1));
    lanes[entry->second].push_back(i);
  }
  const auto run = [&](const std::vector<int>& lane) {
    for (const int i : lane)
      StepOne(table, caller, request.requests(i), deadline, *response.mutable_results(i))
          .IgnoreError();
  };
  std::vector<std::jthread> threads;
  for (size_t lane = 1; lane < lanes.size(); ++lane)
    threads.emplace_back(run, std::cref(lanes[lane]));
  run(lanes.front());
}

}  // namespace batchloop
