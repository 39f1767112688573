#include "server/service/metrics_endpoint.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "server/hosting/simulation_table.h"
#include "server/wire/address.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

void Add(MetricFamily& family, Labels labels, double value) {
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  metric.gauge.value = metric.counter.value = value;
}

class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(const SimulationTable& table) : table_(table) {}

  std::vector<MetricFamily> Collect() const override {
    MetricFamily build{"batchloop_build_info", "Always 1.", MetricType::Gauge};
    MetricFamily simulations{"batchloop_simulations", "Simulations on the server.",
                             MetricType::Gauge};
    MetricFamily time{"batchloop_virtual_time_seconds", "The simulation's clock.",
                      MetricType::Gauge};
    MetricFamily jobs{"batchloop_jobs", "Submitted jobs by state.", MetricType::Gauge};
    MetricFamily nodes{"batchloop_nodes", "Nodes by state.", MetricType::Gauge};
    MetricFamily decisions{"batchloop_decisions_total", "Accepted decisions by kind.",
                           MetricType::Counter};
    const auto all = table_.All();
    Add(build, {{"version", BATCHLOOP_VERSION}}, 1);
    Add(simulations, {}, static_cast<double>(all.size()));
    for (const auto& simulation : all) {
      const v1::SimulationListing listing = simulation->listing();
      const auto add = [&](MetricFamily& family, const char* label, const std::string& value,
                           uint64_t count) {
        Add(family, {{"simulation", listing.simulation_id()}, {label, value}},
            static_cast<double>(count));
      };
      const v1::Counts& counts = listing.counts();
      Add(time, {{"simulation", listing.simulation_id()}}, listing.time());
      add(jobs, "state", "queued", counts.queued());
      add(jobs, "state", "running", counts.running());
      add(jobs, "state", "completed", counts.completed());
      add(jobs, "state", "killed", counts.killed());
      add(jobs, "state", "rejected", counts.rejected());
      add(jobs, "state", "failed", counts.failed());
      add(nodes, "state", "free", counts.free_nodes());
      add(nodes, "state", "allocated", counts.allocated_nodes());
      add(nodes, "state", "reserved", counts.reserved_nodes());
      for (const auto& [kind, count] : simulation->decisions()) {
        add(decisions, "kind", v1::Decision::descriptor()->FindFieldByNumber(kind)->name(), count);
      }
    }
    return {build, simulations, time, jobs, nodes, decisions};
  }

 private:
  const SimulationTable& table_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const std::string& address, const SimulationTable& table) {
  ASSIGN_OR_RETURN(Address bound, Address::Parse(address));
  if (!bound.socket_path.empty())
    return BadInput("expected HOST:PORT for metrics, found {}", address);
  if (bound.host == "localhost") bound.host = "127.0.0.1";
  auto endpoint = std::make_unique<MetricsEndpoint>();
  try {
    endpoint->exposer_ = std::make_unique<prometheus::Exposer>(bound.ToString());
  } catch (const std::exception&) {
    return absl::UnavailableError("cannot serve metrics on " + address);
  }
  bound.port = static_cast<uint16_t>(endpoint->exposer_->GetListeningPorts().front());
  endpoint->address_ = bound.ToString();
  endpoint->collector_ = std::make_shared<Collector>(table);
  endpoint->exposer_->RegisterCollectable(endpoint->collector_);
  return endpoint;
}

MetricsEndpoint::~MetricsEndpoint() = default;

}  // namespace batchloop
