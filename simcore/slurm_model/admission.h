#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "simcore/formats/text/job_complaints.h"
#include "simcore/model/simulation.h"
#include "simcore/slurm_model/job.h"
#include "simcore/slurm_model/standings.h"

namespace batchloop::slurm_model {

// Does what slurmctld does with a submission: it finds the job's association, QOS and partitions,
// and works out what the job asks of each.
class Admission {
 public:
  Admission(const SimulationInfo& info, Site& site, Standings& standings, JobComplaints& complaints)
      : info_(info), site_(site), standings_(standings), complaints_(complaints) {}

  // Completes a job that has its request and its eligibility. Returns why Slurm would refuse it, or
  // else nothing. A job that `runs_already` is never refused.
  std::string Admit(Job& job, bool runs_already);

  // These two follow the dependencies that ask how a job has ended, such as afterok.
  void NoteFailure(const JobRequest& request);
  bool AreDependenciesMet(const JobRequest& request) const;

  // It is made if the site's file lacks it.
  const Association& AssociationOf(const std::string& user, const std::string& account,
                                   const std::string& partition);

 private:
  // The eligibility's id, the partition, the QOS, the sizes, and the features and nodes that the
  // job names.
  using DemandKey = std::tuple<uint32_t, const PartitionRules*, const Qos*, std::vector<int64_t>,
                               std::string, std::string, std::string>;

  std::string AddChoice(Job& job, const PartitionRules& partition, bool runs_already);
  const Qos& QosOf(const JobRequest& request, const Association& association);
  std::shared_ptr<Demand> DemandOf(const Job& job, const PartitionRules& partition, const Qos& qos);
  NodeBits NodesNamed(const JobRequest& request, const char* attribute);
  std::string ClaimLicences(Job& job);
  void ClaimTurns(Job& job);
  bool MayPreemptAny(const PartitionRules& partition, const Qos& qos) const;

  const SimulationInfo& info_;
  Site& site_;
  Standings& standings_;
  JobComplaints& complaints_;
  std::map<DemandKey, std::weak_ptr<Demand>> demands_;
  std::map<std::string, Tokens> tokens_;
  // What the jobs have named, and the site's file lacks.
  std::set<const Association*> made_up_;
  Names made_up_qos_;
  Names failed_jobs_;  // and their arrays
};

}  // namespace batchloop::slurm_model
