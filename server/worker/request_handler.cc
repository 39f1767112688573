#include "server/worker/request_handler.h"

#include <chrono>

#include "batchloop/stored/stored.pb.h"
#include "proto/wire/parts.h"
#include "proto/wire/wire.h"
#include "server/store/format_1.h"
#include "server/store/format_1_files.h"
#include "server/store/scenario_parts.h"
#include "server/worker/limits_wire.h"
#include "simcore/formats/named_files.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/local/local_simulation.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

// A step pauses after this long, so that it can be cancelled and others get their turn.
constexpr std::chrono::milliseconds kSlice(5);

auto EndOfSlice() {
  return [end = std::chrono::steady_clock::now() + kSlice] {
    return std::chrono::steady_clock::now() >= end;
  };
}

absl::StatusOr<ScenarioSpec> Unpack(const std::string& bytes, Bundle& bundle) {
  stored::Inputs upload;
  if (!upload.ParseFromString(bytes)) return absl::DataLossError("cannot read an upload");
  for (v1::FileChunk& file : *upload.mutable_files()) {
    bundle[file.name()] = std::move(*file.mutable_data());
  }
  return FromWire(upload.scenario());
}

absl::Status IdentifyMachine(const worker::Load& load, worker::Machine& machine) {
  Bundle bundle;
  ASSIGN_OR_RETURN(const ScenarioSpec spec, Unpack(load.inputs(), bundle));
  if (load.format_1()) bundle = WithFormat1Meanings(std::move(bundle));
  BundleSource source(bundle, load.format_1() ? kHighestLimits : FromWire(load.limits()));
  ASSIGN_OR_RETURN(const std::optional<PlatformSpec> platform, ReadPlatformOnly(spec, source));
  if (!platform) return absl::OkStatus();
  machine.set_name(NameOf(*platform));
  machine.set_needs_simgrid(NeedsSimGrid(*platform));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadFiles(const worker::Load& load) {
  Bundle bundle;
  ASSIGN_OR_RETURN(const ScenarioSpec spec, Unpack(load.inputs(), bundle));
  if (load.format_1()) return LoadFormat1(spec, bundle, FromWire(load.limits()));
  BundleSource source(bundle, FromWire(load.limits()));
  return LoadScenario(spec, source);
}

absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadStored(const worker::Load& load,
                                                                 std::vector<std::string> parts) {
  ASSIGN_OR_RETURN(const ScenarioSpec stated, FromWire(load.scenario()));
  return ReadScenario(std::move(parts), stated, FromWire(load.limits()));
}

void ListNamedFiles(const worker::Listing& listing, v1::ListNamedFilesResponse& response) {
  const auto kind = EnumFromWire<InputKind>(listing.file().kind());
  for (const NamedFile& named :
       ListNamedFiles(listing.file().data(), kind, FromWire(listing.limits()))) {
    v1::NamedFile& file = *response.add_files();
    file.set_path(WireText(named.path));
    file.set_kind(EnumToWire(named.kind));
  }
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

void RequestHandler::Handle(const worker::Request& request, worker::Reply& reply) {
  if (const absl::Status status = Dispatch(request, reply); !status.ok()) {
    ToWire(status, *reply.mutable_error());
  }
}

void RequestHandler::Drop(uint64_t simulation) {
  plays_.erase(simulation);
  simulations_.erase(simulation);
  parts_.erase(simulation);
}

void RequestHandler::Abandon(const worker::Request& request) {
  // A fork that failed has left its parent whole.
  if (!request.has_fork()) Drop(request.simulation());
}

absl::Status RequestHandler::Dispatch(const worker::Request& request, worker::Reply& reply) {
  if (request.has_identify_machine()) {
    return IdentifyMachine(request.identify_machine(), *reply.mutable_machine());
  }
  if (request.has_list_named_files()) {
    ListNamedFiles(request.list_named_files(), *reply.mutable_named_files());
    return absl::OkStatus();
  }
  if (request.has_open()) return Open(request, reply);
  if (request.has_close()) {
    Drop(request.simulation());
    return absl::OkStatus();
  }
  if (request.has_part()) {
    Parts& parts = parts_[request.simulation()];
    (request.part().of() == worker::SCENARIO ? parts.scenario : parts.episode)
        .push_back(request.part().content());
    return absl::OkStatus();
  }
  const auto entry = simulations_.find(request.simulation());
  if (entry == simulations_.end()) return absl::InternalError("the worker lacks the simulation");
  Held& held = entry->second;
  LocalSimulation& simulation = *held.simulation;
  if (request.has_get_parts()) return SendParts(held, request.get_parts());
  if (request.has_step()) return Step(simulation, request.step(), *reply.mutable_step());
  if (request.has_play())
    return plays_[request.simulation()].Handle(request.play(), simulation, {EndOfSlice()},
                                               *reply.mutable_played());
  if (request.has_get_state()) {
    ASSIGN_OR_RETURN(const SimulationState state, simulation.GetState());
    ToWire(state, *reply.mutable_state());
    ToWire(simulation.info(), *reply.mutable_state()->mutable_info());
  } else if (request.has_why_waiting()) {
    ASSIGN_OR_RETURN(const WaitReason why, simulation.WhyWaiting(JobIndex{request.why_waiting()}));
    ToWire(why, *reply.mutable_wait_reason());
  } else if (request.has_get_results()) {
    ReplySink sink(request.get_results().summary_only() ? nullptr : &send_file_);
    ASSIGN_OR_RETURN(const Summary summary, simulation.WriteResults(sink));
    ToWire(summary, *reply.mutable_summary());
  } else if (request.has_reset()) {
    RETURN_IF_ERROR(simulation.Reset(EpisodeOf(request.reset())));
    held.episode = EpisodeOf(request.reset());
    ToWire(simulation.info(), *reply.mutable_info());
  } else if (request.has_fork()) {
    ASSIGN_OR_RETURN(std::unique_ptr<LocalSimulation> copy, simulation.Copy());
    Held fork{std::move(copy), held.shared, held.own, held.episode};
    simulations_[request.fork()] = std::move(fork);
  }
  return absl::OkStatus();
}

absl::Status RequestHandler::Open(const worker::Request& request, worker::Reply& reply) {
  const worker::Load& load = request.open();
  const auto known = loaded_.find(load.serial());
  Held held{.shared = known != loaded_.end() ? known->second.lock() : nullptr,
            .episode = EpisodeOf(load.scenario())};
  if (!held.shared && load.inputs().empty() && parts_[request.simulation()].scenario.empty()) {
    reply.set_lacks_inputs(true);
    return absl::OkStatus();
  }
  Parts parts = std::move(parts_[request.simulation()]);
  parts_.erase(request.simulation());
  if (!held.shared) {
    ASSIGN_OR_RETURN(held.shared, parts.scenario.empty()
                                      ? LoadFiles(load)
                                      : LoadStored(load, std::move(parts.scenario)));
    absl::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
    loaded_[load.serial()] = held.shared;
  }
  held.own = held.shared;
  if (!parts.episode.empty()) {
    ASSIGN_OR_RETURN(Workload jobs, ReadEpisode(std::move(parts.episode)));
    held.own = PinEpisode(*held.shared, held.episode, std::move(jobs));
  }
  ASSIGN_OR_RETURN(held.simulation, StartSimulation(held.own, held.episode));
  ToWire(held.simulation->info(), *reply.mutable_info());
  simulations_[request.simulation()] = std::move(held);
  return absl::OkStatus();
}

absl::Status RequestHandler::SendParts(const Held& held, worker::Resolved which) const {
  worker::Reply reply;
  const auto send = [&](std::string_view part) {
    reply.mutable_file()->set_data(part.data(), part.size());
    send_file_(reply);
    return absl::OkStatus();
  };
  return which == worker::SCENARIO ? WriteScenario(*held.own, send)
                                   : WriteEpisode(*held.own, held.episode, send);
}

absl::Status RequestHandler::Step(LocalSimulation& simulation, const worker::Slice& slice,
                                  worker::Stepped& out) {
  if (slice.has_request()) {
    if (!step_.ParseFromString(slice.request())) return absl::DataLossError("cannot read a step");
    RETURN_IF_ERROR(FromWire(step_, decisions_));
    RETURN_IF_ERROR(simulation.Begin(decisions_, step_.has_until() ? step_.until() : kNever));
  }
  const auto slice_is_over = EndOfSlice();
  ASSIGN_OR_RETURN(
      const bool ended,
      simulation.Continue({slice_is_over, slice.has_pause_at() ? slice.pause_at() : kNever},
                          step_reply_));
  ToWire(step_reply_, *out.mutable_response());
  if (!ended) out.set_paused_at(simulation.elapsed());
  out.set_utilization(simulation.Utilization());
  for (const Event& event : step_reply_.events) {
    const auto* end_of_job = std::get_if<JobEnded>(&event.what);
    if (const auto delay =
            end_of_job != nullptr ? simulation.DelayOf(end_of_job->job) : std::nullopt) {
      out.add_waiting_times(delay->waiting_time);
      out.add_bounded_slowdowns(delay->bounded_slowdown);
    }
  }
  return absl::OkStatus();
}

}  // namespace batchloop
