#include "server/hosting/worker.h"

#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

void Worker::Admit(const Tenant& tenant) { unjournaled_ += tenant.journaled ? 0 : 1; }

void Worker::Evict(const Tenant& tenant, uint64_t simulation) {
  unjournaled_ -= tenant.journaled ? 0 : 1;
  {
    const std::lock_guard lock(mutex_);
    evicted_.push_back(simulation);
  }
  if (const FairMutex::Lock lock = turn_.TryAcquire()) CloseEvicted();
}

void Worker::CloseEvicted() {
  std::unique_lock lock(mutex_);
  const std::vector<uint64_t> evicted = std::exchange(evicted_, {});
  lock.unlock();
  for (const uint64_t simulation : evicted) Close(simulation);
}

absl::Status Worker::Call(const worker::Request& request, worker::Reply& reply,
                          const Tenant& tenant, Deadline deadline, FileHandler on_file) {
  ASSIGN_OR_RETURN(const FairMutex::Lock lock,
                   turn_.Acquire([&] { return tenant.deleted ? Deleted() : deadline(); }));
  RETURN_IF_ERROR(Exchange(request, reply, tenant, on_file));
  if (reply.has_fatal()) return FromWire(reply.fatal());
  CloseEvicted();
  if (reply.has_dropped()) return FromWire(reply.dropped());
  return reply.has_error() ? FromWire(reply.error()) : absl::OkStatus();
}

}  // namespace batchloop
