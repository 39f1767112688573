#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/slurm/controller.h"

namespace batchloop {

// How Slurm knows a job.
struct SlurmName {
  // A task of an array has none of its own until Slurm splits it off, at the latest when it starts.
  uint32_t id = 0;
  uint32_t whole = 0;  // the id of its array, or of the first part of its heterogeneous job
  std::optional<uint32_t> task;

  bool is_part() const { return whole != 0 && !task; }
  // As Slurm's commands take them.
  std::string Text() const;
  std::string TextOfWhole() const { return whole != 0 ? std::to_string(whole) : Text(); }
};

// Hands jobs to Slurm. The tasks of an array, and the parts of a heterogeneous job, go in one call.
class Submitter {
 public:
  struct Submission {
    const ManagedJob* job = nullptr;
    nlohmann::json call;            // as SubmissionOf has made it
    std::optional<SlurmName> name;  // none until Slurm has accepted it
  };

  Submitter(Controller& controller, const MachineInfo& machine, ResourceManager& manager)
      : controller_(controller), machine_(machine), manager_(manager) {}

  // Whether `job` may be of one array or heterogeneous job with those that have been added.
  bool MayJoin(const ManagedJob& job) const;
  void Add(const ManagedJob& job, nlohmann::json call);
  // Submits all that have been added, and returns them. The manager is told why Slurm refuses any.
  absl::StatusOr<std::vector<Submission>> Flush();

  // Submits one of the calls for a job that is running already. Returns Slurm's id, or else 0.
  absl::StatusOr<uint32_t> SubmitPiece(const ManagedJob& job, nlohmann::json call);

  // To be called for each job that Slurm has, and when it no longer has it.
  void NoteName(const ManagedJob& job, const SlurmName& name);
  void Forget(const ManagedJob& job);

 private:
  absl::Status SubmitArray(std::span<Submission> tasks);
  absl::Status SubmitInTurn(std::span<Submission> tasks, uint32_t throttle);
  absl::Status SubmitTasks(std::span<Submission> tasks);
  absl::Status SubmitParts(std::span<Submission> parts);
  absl::Status SubmitAlone(Submission& job);
  // Slurm's id for them, or else 0. There is one call for all jobs, or one for each.
  absl::StatusOr<uint32_t> Send(std::span<Submission> jobs, std::span<nlohmann::json> calls);
  absl::StatusOr<nlohmann::json> SendLast(const ManagedJob& job, const nlohmann::json& call);
  bool LeaveOut(const std::string& key, std::span<Submission> jobs,
                std::span<nlohmann::json> calls);

  Controller& controller_;
  const MachineInfo& machine_;
  ResourceManager& manager_;
  std::vector<Submission> added_;
  // Slurm's names for the tasks that it has of each array with a throttle.
  std::map<std::string, std::map<JobIndex, std::string>, std::less<>> throttled_;
};

}  // namespace batchloop
