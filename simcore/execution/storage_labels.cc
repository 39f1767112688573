#include "simcore/execution/storage_labels.h"

#include "simcore/base/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

std::string HostFor(const std::string& label, const Named<std::string>& hosts) {
  const std::string* host = label.empty() ? nullptr : FindOrNull(hosts, label);
  return host != nullptr ? *host : label;
}

void Rename(std::vector<Task>& tasks, const Named<std::string>& hosts) {
  for (Task& task : tasks) {
    if (auto* sequence = std::get_if<SequenceTask>(&task.body)) Rename(sequence->tasks, hosts);
    if (auto* transfer = std::get_if<TransferTask>(&task.body)) {
      transfer->storage = HostFor(transfer->storage, hosts);
      transfer->destination = HostFor(transfer->destination, hosts);
    }
  }
}

}  // namespace

absl::Status CheckStorage(const Job& job, const Machine& machine, const Named<std::string>& hosts) {
  if (hosts.size() > limits::kArguments)
    return PastLimit("the start is", "{} storage labels", limits::kArguments);
  for (const auto& [label, host] : hosts) {
    if (!machine.parts().storage.contains(host))
      return BadInput("there is no storage host \"{}\" in {}", host, machine.name());
  }
  absl::Status status;
  if (!job.application) return status;
  const auto check = [&](const Task& task) {
    const auto* transfer = std::get_if<TransferTask>(&task.body);
    if (transfer == nullptr) return;
    for (const std::string& label : {transfer->storage, transfer->destination}) {
      if (label.empty() || machine.FindStorage(HostFor(label, hosts))) continue;
      status.Update(BadInput("{}: expected a storage host \"{}\" in {}, with the role storage",
                             task.origin, label, machine.name()));
    }
  };
  ForEachPhase(*job.application, [&](const Phase& phase) { ForEachTask(phase.tasks, check); });
  return status;
}

Job WithStorage(Job job, const Named<std::string>& hosts) {
  const auto copy = std::make_shared<Application>(*job.application);
  for (std::optional<Phase>* phase :
       {&copy->on_init, &copy->on_reconfiguration, &copy->on_expansion}) {
    if (*phase) Rename((*phase)->tasks, hosts);
  }
  for (Phase& phase : copy->phases) Rename(phase.tasks, hosts);
  job.application = copy;
  return job;
}

}  // namespace batchloop
