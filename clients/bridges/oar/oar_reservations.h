#pragma once

#include <deque>
#include <functional>
#include <list>
#include <nlohmann/json.hpp>

#include "clients/bridges/oar/oar_resources.h"

namespace batchloop {

// The machine's reservations and maintenance windows. In OAR each is a job that has been accepted
// as an advance reservation. The bridge begins and ends it, since OAR would wait for nodes that are
// down.
class OarReservations {
 public:
  using Call = std::function<absl::StatusOr<nlohmann::json>(nlohmann::json)>;

  // `offset` turns a time of the simulation into a Unix time.
  OarReservations(const SimulationInfo& info, const OarResources& resources, int64_t offset,
                  Call call);

  // Brings OAR up to `now`. It learns at least of all that begins by `horizon`.
  absl::Status Update(double now, double horizon);

  // As of the last update: OAR's id of the job within which the owners' jobs run, or 0.
  int64_t ContainerOf(const std::string& name) const;
  // When OAR should next have a pass on their account: just before one begins, so that it can
  // remove best-effort jobs, or when one ends.
  double NextPassAfter(double now) const;

 private:
  struct Period {
    std::string name;  // empty for maintenance
    double start = 0;  // a whole second, as OAR counts
    double end = kNever;
    std::vector<OarSpan> spans;
    int64_t id = 0;
    bool has_begun = false;
  };

  absl::Status Announce(Period& period);
  absl::Status Begin(Period& period);
  // For the agent, with its walltime counted from `start`.
  nlohmann::json Describe(const char* call, const Period& period, double start) const;

  int64_t offset_;
  double before_all_jobs_;
  Call call_;
  std::deque<Period> unannounced_;  // in the order of their starts
  std::list<Period> announced_;
};

}  // namespace batchloop
