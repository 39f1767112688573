#pragma once

#include <atomic>
#include <memory>

#include "server/hosting/simulation_table.h"
#include "server/service/access.h"
#include "server/service/call_figures.h"

namespace grpc {
class Service;
}

namespace batchloop {

// What the service works with. All of it must outlive the service.
struct ServiceParts {
  SharedState& shared;
  SimulationTable& table;
  const Access& access;
  CallFigures& calls;
  const std::atomic<bool>& stopping;
};

std::unique_ptr<grpc::Service> MakeSimulatorService(const ServiceParts& parts);

}  // namespace batchloop
