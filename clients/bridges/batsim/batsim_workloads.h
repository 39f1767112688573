#pragma once

#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/common/peer.h"

namespace batchloop {

// Jobs and profiles as a Batsim scheduler knows them. The run's own jobs are the workload "w0".
class BatsimWorkloads {
 public:
  // A file in another format, or none, leaves each job with a profile that tells nothing.
  absl::Status Load(const std::string& file, const Limits& limits);

  const Json& profiles() const { return profiles_; }  // by workload, then by name

  // The job's object in JOB_SUBMITTED, without its id.
  Json Describe(const JobRequest& request) const;
  // Of a job whose description has its full id.
  const Json& ProfileOf(const Json& job) const;

  // The data of REGISTER_PROFILE.
  absl::Status AddProfile(const Json& data);
  // The job of REGISTER_JOB, under its full id.
  absl::StatusOr<SubmitJob> ReadJob(const Json& job, const Limits& limits) const;

 private:
  Json profiles_;
  absl::flat_hash_map<std::string, std::string> profile_names_;  // by the id in the file
};

}  // namespace batchloop
