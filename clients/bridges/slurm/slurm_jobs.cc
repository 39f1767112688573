#include "clients/bridges/slurm/slurm_jobs.h"

namespace batchloop {

SlurmJob& SlurmJobs::Add(const ManagedJob& job, const SlurmName& name) {
  SlurmJob& added = jobs_[job.index] = {&job, name};
  (name.task ? without_id_[{name.whole, *name.task}] : by_id_[name.id]) = &added;
  if (name.is_part()) ++parts_[name.whole];
  return added;
}

void SlurmJobs::AddPiece(SlurmJob& job, uint32_t id) {
  job.pieces.push_back(id);
  by_id_[id] = &job;
}

void SlurmJobs::Remove(JobIndex index) {
  const SlurmName name = jobs_.at(index).name;
  if (name.task) without_id_.erase({name.whole, *name.task});
  if (name.is_part() && --parts_[name.whole] == 0) parts_.erase(name.whole);
  for (const uint32_t id : jobs_.at(index).pieces) by_id_.erase(id);
  by_id_.erase(name.id);
  jobs_.erase(index);
}

SlurmJob* SlurmJobs::FindOrNull(JobIndex index) {
  const auto job = jobs_.find(index);
  return job != jobs_.end() ? &job->second : nullptr;
}

std::vector<SlurmJob*> SlurmJobs::InReport(const nlohmann::json& report) {
  const uint32_t id = report.at("id");
  if (const auto job = by_id_.find(id); job != by_id_.end()) return {job->second};
  if (report.contains("task")) {
    const auto task = without_id_.extract({report.at("array"), report.at("task")});
    if (task.empty()) return {};
    task.mapped()->name.id = id;
    return {by_id_[id] = task.mapped()};
  }
  std::vector<SlurmJob*> tasks;
  for (auto task = without_id_.lower_bound({id, 0});
       task != without_id_.end() && task->first.first == id; ++task)
    tasks.push_back(task->second);
  return tasks;
}

}  // namespace batchloop
