#include "server/worker/request_handler.h"

#include "server/wire/wire.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/local/local_simulation.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

absl::StatusOr<ScenarioSpec> Unpack(const std::string& bytes, Bundle& bundle) {
  worker::Upload upload;
  if (!upload.ParseFromString(bytes)) return absl::DataLossError("cannot read an upload");
  for (v1::FileChunk& file : *upload.mutable_files()) {
    bundle[file.name()] = std::move(*file.mutable_data());
  }
  return FromWire(upload.scenario());
}

// Equal for equal platforms, and empty for all flat machines.
absl::Status IdentifyMachine(const std::string& upload, std::string& name) {
  Bundle bundle;
  ASSIGN_OR_RETURN(const ScenarioSpec spec, Unpack(upload, bundle));
  BundleSource source(bundle);
  ASSIGN_OR_RETURN(const std::optional<PlatformSpec> platform, ReadPlatformOnly(spec, source));
  if (platform) name = fmt::format("{:016x}", Fingerprint(*platform));
  return absl::OkStatus();
}

class ReplySink final : public ResultSink {
 public:
  // With no sender, it drops the files.
  explicit ReplySink(const RequestHandler::Sender* send) : send_(send) {}

  absl::Status BeginFile(std::string_view name) override {
    reply_.mutable_file()->set_name(std::string(name));
    return absl::OkStatus();
  }
  absl::Status Append(std::string_view bytes) override {
    constexpr size_t kChunkBytes = size_t{1} << 19;
    for (; send_ != nullptr && !bytes.empty(); bytes.remove_prefix(reply_.file().data().size())) {
      reply_.mutable_file()->set_data(bytes.data(), std::min(bytes.size(), kChunkBytes));
      (*send_)(reply_);
    }
    return absl::OkStatus();
  }

 private:
  const RequestHandler::Sender* send_;
  worker::Reply reply_;
};

}  // namespace

void RequestHandler::Handle(const worker::Request& request) {
  worker::Reply reply;
  if (const absl::Status status = Dispatch(request, reply); !status.ok()) {
    ToWire(status, *reply.mutable_error());
  }
  send_(reply);
}

absl::Status RequestHandler::Dispatch(const worker::Request& request, worker::Reply& reply) {
  if (request.has_identify_machine()) {
    return IdentifyMachine(request.identify_machine(), *reply.mutable_machine());
  }
  if (request.has_open()) return Open(request, *reply.mutable_info());
  const auto entry = simulations_.find(request.simulation());
  if (entry == simulations_.end()) return absl::InternalError("the worker lacks the simulation");
  Simulation& simulation = *entry->second;
  if (request.has_step()) return Step(simulation, request.step(), *reply.mutable_step());
  if (request.has_get_state()) {
    ASSIGN_OR_RETURN(const SimulationState state, simulation.GetState());
    ToWire(state, *reply.mutable_state());
    ToWire(simulation.info(), *reply.mutable_state()->mutable_info());
  } else if (request.has_get_results()) {
    ReplySink sink(request.get_results().summary_only() ? nullptr : &send_);
    ASSIGN_OR_RETURN(const Summary summary, simulation.WriteResults(sink));
    ToWire(summary, *reply.mutable_summary());
  } else if (request.has_close()) {
    simulations_.erase(entry);
  }
  return absl::OkStatus();
}

absl::Status RequestHandler::Open(const worker::Request& request, v1::SimulationInfo& info) {
  Bundle bundle;
  ASSIGN_OR_RETURN(const ScenarioSpec spec, Unpack(request.open(), bundle));
  BundleSource source(bundle);
  ASSIGN_OR_RETURN(std::unique_ptr<Simulation> simulation, OpenSimulation(spec, source));
  ToWire(simulation->info(), info);
  simulations_[request.simulation()] = std::move(simulation);
  return absl::OkStatus();
}

absl::Status RequestHandler::Step(Simulation& simulation, const std::string& request,
                                  v1::StepResponse& response) {
  if (!step_.ParseFromString(request)) return absl::DataLossError("cannot read a step");
  RETURN_IF_ERROR(FromWire(step_, decisions_));
  RETURN_IF_ERROR(
      simulation.Step(decisions_, step_.has_until() ? step_.until() : kNever, step_reply_));
  ToWire(step_reply_, response);
  response.set_step(step_.step());
  return absl::OkStatus();
}

}  // namespace batchloop
