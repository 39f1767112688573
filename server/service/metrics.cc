#include "server/service/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace batchloop {

namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// The series of one scrape. A name's suffix tells a counter from a gauge.
class Scrape {
 public:
  template <typename Number>
  void Add(const std::string& name, const char* help, const Labels& labels, Number value) {
    ClientMetric& metric = AddSeries(
        name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge, labels);
    metric.gauge.value = metric.counter.value = static_cast<double>(value);
  }

  void Add(const std::string& name, const char* help, const Labels& labels,
           const Histogram& values) {
    ClientMetric::Histogram& out = AddSeries(name, help, MetricType::Histogram, labels).histogram;
    out.sample_sum = values.sum;
    for (size_t i = 0; i < values.counts.size(); ++i) {
      out.sample_count += values.counts[i];
      out.bucket.push_back({out.sample_count, i < values.bounds.size()
                                                  ? values.bounds[i]
                                                  : std::numeric_limits<double>::infinity()});
    }
  }

  std::vector<MetricFamily> Families() && {
    std::vector<MetricFamily> families;
    families.reserve(families_.size());
    for (auto& [name, family] : families_) families.push_back(std::move(family));
    return families;
  }

 private:
  ClientMetric& AddSeries(const std::string& name, const char* help, MetricType type,
                          const Labels& labels) {
    MetricFamily& family =
        families_.try_emplace(name, MetricFamily{"batchloop_" + name, help, type}).first->second;
    ClientMetric& metric = family.metric.emplace_back();
    metric.label = labels;
    return metric;
  }

  std::map<std::string, MetricFamily> families_;
};

void AddResources(const v1::Counts& counts, const Capacity& capacity, const Labels& own,
                  Scrape& scrape) {
  scrape.Add("allocated_cores", "Cores that jobs hold.", own, counts.allocated_cores());
  scrape.Add("machine_cores", "Cores of all nodes.", own, capacity.cores);
  if (capacity.gpus > 0) {
    scrape.Add("allocated_gpus", "GPUs that jobs hold.", own, counts.allocated_gpus());
    scrape.Add("machine_gpus", "GPUs of all nodes.", own, capacity.gpus);
  }
  scrape.Add("allocated_memory_bytes", "Memory that jobs hold, also while they are suspended.", own,
             counts.allocated_memory());
  if (std::isfinite(capacity.memory))
    scrape.Add("machine_memory_bytes", "Memory of all nodes.", own, capacity.memory);
}

void AddSimulation(const Monitor::Figures& figures, Scrape& scrape) {
  const Labels own = {{"simulation", figures.listing.simulation_id()}};
  const auto with = [&own](const char* label, const std::string& value) {
    return Labels{own.front(), {label, value}};
  };
  const v1::Counts& counts = figures.listing.counts();
  const Tally& tally = figures.tally;
  scrape.Add("virtual_time_seconds", "The simulation's clock.", own, figures.listing.time());
  scrape.Add("speed_ratio", "Virtual seconds for each real one, lately.", own, figures.speed);
  for (const auto& [state, count] : {std::pair{"queued", counts.queued()},
                                     {"running", counts.running()},
                                     {"suspended", counts.suspended()},
                                     {"completed", counts.completed()},
                                     {"killed", counts.killed()},
                                     {"rejected", counts.rejected()},
                                     {"failed", counts.failed()}}) {
    scrape.Add("jobs", "Submitted jobs by state. Those queued are the queue's length.",
               with("state", state), count);
  }
  for (const auto& [state, count] : {std::pair{"free", counts.free_nodes()},
                                     {"allocated", counts.allocated_nodes()},
                                     {"reserved", counts.reserved_nodes()},
                                     {"offline", counts.offline_nodes()}}) {
    scrape.Add("nodes", "Nodes by state.", with("state", state), count);
  }
  if (figures.capacity) AddResources(counts, *figures.capacity, own, scrape);
  scrape.Add("offloaded_operations_total",
             "Collectives that switches have done, of jobs that have ended.", own,
             counts.offloaded_operations());
  scrape.Add("offload_fallbacks_total", "Collectives that found no tree, of jobs that have ended.",
             own, counts.offload_fallbacks());
  scrape.Add("rewirings_total", "Layouts of global links that have been set up.", own,
             counts.rewirings());
  scrape.Add("steps_total", "Steps taken.", own, figures.listing.step());
  scrape.Add("thinking_seconds", "Real time from a reply to the next step.", own,
             figures.thinking_times);
  // After a restart, the rest is known only once the journal has been replayed.
  if (tally.step == 0 && figures.listing.step() > 0) return;
  scrape.Add("utilization_ratio", "The part of the machine that jobs have held.", own,
             tally.utilization);
  scrape.Add("job_wait_seconds", "Waiting times of the jobs that ran and ended.", own,
             tally.waiting_times);
  scrape.Add("job_slowdown_ratio", "Bounded slowdowns of the jobs that ran and ended.", own,
             tally.bounded_slowdowns);
  scrape.Add("reconfigurations_total", "Resizes that have taken effect.", own, tally.resizes);
  for (const auto& [kind, count] : tally.decisions) {
    const std::string name(v1::Decision::descriptor()->FindFieldByNumber(kind)->name());
    scrape.Add("decisions_total", "Accepted decisions by kind.", with("kind", name), count);
  }
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(SharedState& shared, const SimulationTable& table, const CallFigures& calls,
            size_t max_labelled)
      : shared_(shared), table_(table), calls_(calls), max_labelled_(max_labelled) {}

  std::vector<MetricFamily> Collect() const override {
    Scrape scrape;
    scrape.Add("build_info", "Always 1.", {{"version", BATCHLOOP_VERSION}}, 1);
    AddSimulations(scrape);
    const CallFigures::Totals calls = calls_.totals();
    for (const auto& [method, seconds] : calls.seconds) {
      scrape.Add("rpc_duration_seconds", "Real time to answer a call, or one step of a stream.",
                 {{"method", std::string(method)}}, seconds);
    }
    for (const auto& [reason, count] : calls.refusals) {
      scrape.Add("refusals_total", "Calls and steps that failed, by reason.", {{"reason", reason}},
                 count);
    }
    const std::vector<WorkerPool::Listing> workers = shared_.pool.List();
    scrape.Add("workers", "Worker processes.", {}, workers.size());
    for (const WorkerPool::Listing& worker : workers) {
      scrape.Add("worker_resident_bytes", "A worker's resident memory.",
                 {{"worker", std::to_string(worker.slot)}}, worker.resident_bytes);
    }
    scrape.Add("worker_restarts_total", "Workers that died, and are replaced when next needed.", {},
               shared_.pool.losses());
    scrape.Add("replays_total", "Simulations made again from their journals.", {},
               shared_.replays.load());
    return std::move(scrape).Families();
  }

 private:
  void AddSimulations(Scrape& scrape) const {
    std::vector<std::pair<Monitor::Clock::time_point, SimulationTable::Pointer>> all;
    for (const auto& simulation : table_.All())
      all.emplace_back(simulation->monitor().last_used(), simulation);
    scrape.Add("simulations", "Simulations on the server.", {}, all.size());
    std::sort(all.rbegin(), all.rend());
    all.resize(std::min(all.size(), max_labelled_));
    for (const auto& [last_used, simulation] : all)
      AddSimulation(simulation->monitor().figures(), scrape);
  }

  SharedState& shared_;
  const SimulationTable& table_;
  const CallFigures& calls_;
  size_t max_labelled_;
};

}  // namespace

std::shared_ptr<prometheus::Collectable> MakeCollector(SharedState& shared,
                                                       const SimulationTable& table,
                                                       const CallFigures& calls,
                                                       size_t max_labelled) {
  return std::make_shared<Collector>(shared, table, calls, max_labelled);
}

}  // namespace batchloop
