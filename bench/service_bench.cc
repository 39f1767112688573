// The parts of bench/service.py that need a C++ client. Each prints its figures on one line.
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "batchloop/v1/simulator.grpc.pb.h"
#include "clients/cpp/client.h"
#include "simcore/local/local_simulation.h"
#include "simcore/model/status.h"
#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"

namespace batchloop {

namespace {

using Words = std::vector<std::string>;

double Seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The same kind of server and stream as ours, with nothing behind it.
class Echo final : public v1::SimulatorService::Service {
  grpc::Status StepStream(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::StepStreamResponse, v1::StepStreamRequest>* stream) override {
    v1::StepStreamResponse response;
    for (v1::StepStreamRequest request; stream->Read(&request);) {
      response.mutable_response()->set_step(request.request().step());
      stream->Write(response);
    }
    return grpc::Status::OK;
  }
};

absl::Status ServeEcho(const std::string& address) {
  Echo echo;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort(address, grpc::InsecureServerCredentials())
                          .RegisterService(&echo)
                          .BuildAndStart();
  if (!server) return BadInput("cannot listen on {}", address);
  std::fputs("{\"event\":\"listening\"}\n", stderr);
  server->Wait();
  return absl::OkStatus();
}

// Prints the seconds for one exchange.
absl::Status TimeEchoes(const std::string& address, int count) {
  const auto stub = v1::SimulatorService::NewStub(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  const auto stream = stub->StepStream(&context);
  v1::StepStreamRequest request;
  v1::StepStreamResponse response;
  const double start = Seconds();
  for (int step = 1; step <= count; ++step) {
    request.mutable_request()->set_step(step);
    if (!stream->Write(request) || !stream->Read(&response)) return BadInput("no echo");
  }
  fmt::print("{}\n", (Seconds() - start) / count);
  context.TryCancel();
  return absl::OkStatus();
}

// Prints the seconds for one step of a whole run, the policy's time included, and their number.
absl::Status TimeSteps(const Client& client, const ScenarioSpec& spec) {
  ASSIGN_OR_RETURN(const auto simulation, client.Create(spec));
  int steps = 0;
  const double start = Seconds();
  RETURN_IF_ERROR(
      Drive(*simulation, *MakePolicy("fcfs").value(), [&steps](const StepReply& /*reply*/) {
        ++steps;
        return absl::OkStatus();
      }));
  fmt::print("{} {}\n", (Seconds() - start) / steps, steps);
  return client.Delete(simulation->id());
}

absl::Status RunToLastSubmission(Simulation& simulation) {
  const absl::Status status =
      Drive(simulation, *MakePolicy("fcfs").value(), [&](const StepReply& reply) {
        const Counts& counts = reply.counts;
        return counts.ended() + counts.running + counts.queued < simulation.info().num_jobs
                   ? absl::OkStatus()
                   : absl::AbortedError("");
      });
  return absl::IsAborted(status) ? absl::OkStatus() : status;
}

// Prints the median seconds for a fork and for a reset, as the worker's own calls.
absl::Status TimeForksAndResets(ScenarioSpec spec) {
  constexpr size_t kRepeats = 21;
  DiskSource source;
  spec.episode.window.num_jobs = 1000;
  ASSIGN_OR_RETURN(const auto simulation, OpenSimulation(spec, source));
  std::vector<double> forks;
  std::vector<double> resets;
  while (forks.size() < kRepeats) {
    RETURN_IF_ERROR(RunToLastSubmission(*simulation));
    const double start = Seconds();
    ASSIGN_OR_RETURN(const auto fork, simulation->Fork());
    forks.push_back(Seconds() - start);
    RETURN_IF_ERROR(simulation->Reset({{forks.size() * 100, 1000}, forks.size()}));
    resets.push_back(Seconds() - start - forks.back());
  }
  std::sort(forks.begin(), forks.end());
  std::sort(resets.begin(), resets.end());
  fmt::print("{} {}\n", forks[kRepeats / 2], resets[kRepeats / 2]);
  return absl::OkStatus();
}

// Each simulation has inputs of its own, so that none are shared.
absl::Status Populate(const Client& client, ScenarioSpec spec, int count, bool whole_cycle) {
  for (int i = 0; i < count; ++i) {
    spec.runtime_arguments = {fmt::format("unused{}", i)};
    ASSIGN_OR_RETURN(const auto simulation, client.Create(spec));
    RETURN_IF_ERROR(whole_cycle ? Drive(*simulation, *MakePolicy("fcfs").value())
                                : RunToLastSubmission(*simulation));
    if (whole_cycle) RETURN_IF_ERROR(client.Delete(simulation->id()));
  }
  return absl::OkStatus();
}

// COMMAND ADDRESS COUNT PLATFORM WORKLOAD
absl::Status Main(const Words& words) {
  const std::string& command = words.at(0);
  const std::string& address = words.at(1);
  const int count = std::stoi(words.at(2));
  const ScenarioSpec spec{
      .platform = words.at(3), .nodes = words.at(3).empty() ? 1024U : 0U, .workload = words.at(4)};
  if (command == "serve-echo") return ServeEcho(address);
  if (command == "echoes") return TimeEchoes(address, count);
  if (command == "forks") return TimeForksAndResets(spec);
  ASSIGN_OR_RETURN(const Client client, Client::Connect(address));
  if (command == "steps") return TimeSteps(client, spec);
  return Populate(client, spec, count, command == "cycles");
}

}  // namespace
}  // namespace batchloop

int main(int argc, char** argv) try {
  const absl::Status status = batchloop::Main({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
