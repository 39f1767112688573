#include "server/hosting/embedded_worker.h"

#include "proto/wire/wire.h"
#include "simcore/base/out_of_memory.h"

namespace batchloop {

EmbeddedWorker::EmbeddedWorker()
    : handler_([this](const worker::Reply& reply) {
        v1::FileChunk chunk = reply.file();
        (*on_file_)(chunk);
      }) {
  OutOfMemoryError().IgnoreError();  // while there is room to make it
}

absl::Status EmbeddedWorker::Exchange(const worker::Request& request, worker::Reply& reply,
                                      const Tenant& /*tenant*/, FileHandler on_file) {
  if (ended_) return absl::UnavailableError("the simulation's worker was ended");
  on_file_ = &on_file;
  reply.Clear();
  try {
    handler_.Handle(request, reply);
  } catch (const std::bad_alloc&) {
    handler_.Abandon(request);
    ToWire(OutOfMemoryError(), *reply.mutable_dropped());
  }
  return absl::OkStatus();
}

}  // namespace batchloop
