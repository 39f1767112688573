#include "server/service/serve.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include "grpc/health/v1/health.pb.h"
#include "proto/wire/address.h"
#include "proto/wire/keepalive.h"
#include "server/hosting/allowance.h"
#include "server/hosting/log.h"
#include "server/hosting/simulation_table.h"
#include "server/service/grpc_log.h"
#include "server/service/metrics.h"
#include "server/service/metrics_endpoint.h"
#include "server/service/simulator_service.h"
#include "server/service/upkeep.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

constexpr int kLargestRequest = 64 << 20;
constexpr std::chrono::seconds kDrainTime(2);
// The rest of a container's memory is for the server itself, and for growth between two looks.
constexpr double kWorkersShareOfMemory = 0.8;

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

// Fills in the port of `address`, if that was 0.
absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(Address& address, Access& access,
                                                     grpc::Service& service) {
  if (!address.socket_path.empty()) RETURN_IF_ERROR(CheckSocketIsFree(address.socket_path));
  DivertGrpcLog();
  grpc::EnableDefaultHealthCheckService(true);
  // gRPC's own health service has no descriptor, without which reflection cannot show it.
  std::ignore = grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  // Otherwise two servers share a port, and each gets half the clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  // The stream of a client that has vanished would otherwise hold its thread for hours.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive::kServerPingMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive::kServerTimeoutMs);
  // By default, gRPC cuts off a client that pings more than once in five minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddListeningPort(address.ToString(), access.credentials(), access.port());
  builder.RegisterService(&service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) return absl::UnavailableError("cannot listen on " + address.ToString());
  // The tokens decide who may call, and not the umask.
  if (!address.socket_path.empty() && !access.tokens().empty())
    chmod(address.socket_path.c_str(), DEFFILEMODE);
  address.port = static_cast<uint16_t>(*access.port());
  server->GetHealthCheckService()->SetServingStatus("batchloop.v1.SimulatorService", true);
  return server;
}

// Each simulation in use has open files.
void AllowManyFiles() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// The pipe closes however the parent ends, even by SIGKILL.
void AttachToParent(const Address& address) {
  std::puts(address.ToString().c_str());
  std::fflush(stdout);
  std::thread([] {
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
    kill(getpid(), SIGTERM);
  }).detach();
}

std::optional<uint64_t> MemoryForWorkers(const ServeOptions& options, const Allowance& allowance) {
  if (options.memory_bytes > 0) return options.memory_bytes;
  if (!allowance.memory_bytes) return std::nullopt;
  return static_cast<uint64_t>(kWorkersShareOfMemory *
                               static_cast<double>(*allowance.memory_bytes));
}

void Drain(grpc::Server& server, const SimulationTable& table, WorkerPool& pool) {
  server.GetHealthCheckService()->Shutdown();
  // At the deadline, calls are cancelled and their steps pause. Loading cannot pause.
  const auto deadline = std::chrono::system_clock::now() + kDrainTime;
  const auto drained = std::async(std::launch::async, [&] { server.Shutdown(deadline); });
  if (drained.wait_until(deadline + kDrainTime) == std::future_status::timeout) pool.KillAll();
  drained.wait();
  for (const auto& simulation : table.All()) simulation->Save();
  pool.KillAll();
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  // Before gRPC starts its threads, any of which would otherwise die of these without saving.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  ASSIGN_OR_RETURN(Address address, Address::Parse(options.listen));
  ASSIGN_OR_RETURN(Access access, Access::For(address, options.access,
                                              {.limits = options.limits,
                                               .max_simulations = options.max_simulations,
                                               .max_workers = options.max_workers}));
  // A unix socket is then closed to others from its first moment.
  if (access.own_user_only()) umask(S_IRWXG | S_IRWXO);
  if (options.attached) SilenceLog();
  AllowManyFiles();
  std::signal(SIGPIPE, SIG_IGN);

  const Allowance allowance = ReadAllowance();
  const std::optional<uint64_t> memory_bytes = MemoryForWorkers(options, allowance);
  SharedState shared{.pool = WorkerPool({.workers_per_machine = allowance.cores,
                                         .max_workers = options.max_workers,
                                         .worker_bytes = options.worker_bytes}),
                     .limits = options.limits};
  for (const Token& token : access.tokens()) shared.accounts[token.account.name] = token.account;
  if (!options.state.empty()) {
    ASSIGN_OR_RETURN(shared.state, StateFolder::Open(options.state));
  }
  SimulationTable table(shared,
                        {options.max_simulations, std::chrono::seconds(options.idle_seconds),
                         std::chrono::seconds(options.abandoned_seconds)});
  CallFigures calls;
  std::unique_ptr<MetricsEndpoint> metrics;
  if (!options.metrics.empty()) {
    ASSIGN_OR_RETURN(
        metrics,
        MetricsEndpoint::Start(options.metrics, MakeCollector(shared, table, calls,
                                                              options.max_labelled_simulations)));
  }
  std::atomic<bool> stopping = false;
  const std::unique_ptr<grpc::Service> service =
      MakeSimulatorService({shared, table, access, calls, stopping});
  ASSIGN_OR_RETURN(const std::unique_ptr<grpc::Server> server, Listen(address, access, *service));
  LogInfo("listening", {{"address", address.ToString()},
                        {"metrics", metrics ? metrics->address() : ""},
                        {"cores", std::to_string(allowance.cores)},
                        {"memory_bytes", memory_bytes ? std::to_string(*memory_bytes) : ""}});

  if (options.attached) AttachToParent(address);
  {
    const Upkeep upkeep(table, shared.pool, memory_bytes);
    while (sigwaitinfo(&stop_signals, nullptr) < 0) {
    }
  }
  LogInfo("stopping");
  stopping = true;
  Drain(*server, table, shared.pool);
  LogInfo("stopped");
  return absl::OkStatus();
}

}  // namespace batchloop
