#pragma once

#include <memory>

namespace grpc {
class Service;
}

namespace batchloop {

class SimulationTable;

// The calls of simulator.proto. `table` must outlive it.
std::unique_ptr<grpc::Service> MakeSimulatorService(SimulationTable& table);

}  // namespace batchloop
