#include "server/service/serve.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/codegen/service_type.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include "grpc/health/v1/health.pb.h"
#include "server/hosting/log.h"
#include "server/hosting/simulation_table.h"
#include "server/service/metrics_endpoint.h"
#include "server/service/simulator_service.h"
#include "server/wire/address.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

constexpr int kLargestRequest = 64 << 20;
constexpr std::chrono::seconds kDrainTime(2);

// gRPC would unlink the socket of a server that is still there.
absl::Status CheckSocketIsFree(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool taken = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return taken ? absl::UnavailableError("another server is listening on unix:" + path)
               : absl::OkStatus();
}

void LogFromGrpc(gpr_log_func_args* entry) { LogError("grpc", {{"message", entry->message}}); }

// Fills in the port of `address`, if that was 0.
absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(Address& address, grpc::Service& service) {
  if (!address.socket_path.empty()) RETURN_IF_ERROR(CheckSocketIsFree(address.socket_path));
  gpr_set_log_function(LogFromGrpc);
  grpc::EnableDefaultHealthCheckService(true);
  // gRPC's own health service has no descriptor, without which reflection cannot show it.
  grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  // Otherwise two servers share a port, and each gets half the clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  int port = 0;
  builder.AddListeningPort(address.ToString(), grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) return absl::UnavailableError("cannot listen on " + address.ToString());
  address.port = static_cast<uint16_t>(port);
  server->GetHealthCheckService()->SetServingStatus("batchloop.v1.SimulatorService", true);
  return server;
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  ASSIGN_OR_RETURN(Address address, Address::Parse(options.listen));
  if (!address.IsLocal() && !options.insecure) {
    return BadInput("{} is reachable from other machines; add --insecure to serve anyone there",
                    options.listen);
  }
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  WorkerPool pool({.workers_per_machine = std::max(1U, std::thread::hardware_concurrency())});
  SimulationTable table(pool);
  std::unique_ptr<MetricsEndpoint> metrics;
  if (!options.metrics.empty()) {
    ASSIGN_OR_RETURN(metrics, MetricsEndpoint::Start(options.metrics, table));
  }
  const std::unique_ptr<grpc::Service> service = MakeSimulatorService(table);
  ASSIGN_OR_RETURN(const std::unique_ptr<grpc::Server> server, Listen(address, *service));
  LogInfo("listening",
          {{"address", address.ToString()}, {"metrics", metrics ? metrics->address() : ""}});

  int signal = 0;
  sigwait(&stop_signals, &signal);
  LogInfo("stopping");
  server->GetHealthCheckService()->Shutdown();
  const auto deadline = std::chrono::system_clock::now() + kDrainTime;
  const auto drained = std::async(std::launch::async, [&] { server->Shutdown(deadline); });
  drained.wait_until(deadline);
  pool.KillAll();
  drained.wait();
  return absl::OkStatus();
}

}  // namespace batchloop
