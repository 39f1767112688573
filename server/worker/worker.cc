#include "server/worker/worker.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cstdlib>
#include <thread>

#include "proto/wire/wire.h"
#include "server/worker/channel.h"
#include "server/worker/request_handler.h"
#include "simcore/base/descriptors.h"
#include "simcore/model/status.h"
#include "simcore/simgrid/simgrid_guard.h"

namespace batchloop {
namespace {

[[noreturn]] void ExitWithServer() {
  pollfd socket{.fd = kWorkerSocket, .events = POLLRDHUP};
  while (poll(&socket, 1, -1) <= 0) {
  }
  std::_Exit(0);
}

// SimGrid and our guard around it catch exceptions, so the cause is noted where it arises.
bool out_of_memory = false;

void LimitMemory([[maybe_unused]] uint64_t max_bytes) {
  // A sanitizer maps terabytes of its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  if (max_bytes > 0) limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, max_bytes);
  setrlimit(RLIMIT_DATA, &limit);
#endif
  std::set_new_handler([] {
    out_of_memory = true;
    throw std::bad_alloc();
  });
}

}  // namespace

void RunWorker(uint64_t max_bytes) {
  CloseDescriptorsFrom(kWorkerSocket + 1);  // gRPC's listening sockets are not closed on exec
  prctl(PR_SET_NAME, "batchloop");          // it was started as /proc/self/exe
  std::thread(ExitWithServer).detach();
  Channel channel(kWorkerSocket);
  const absl::Status too_large =
      PastLimit("the simulation's worker is", "{} bytes of memory (--max-worker-bytes)", max_bytes);
  LimitMemory(max_bytes);
  SetSimGridAbortHandler([&](const absl::Status& status) {
    worker::Reply reply;
    ToWire(out_of_memory ? too_large : status, *reply.mutable_fatal());
    channel.Send(reply);
    std::_Exit(2);
  });
  RequestHandler handler([&channel](const worker::Reply& reply) {
    if (!channel.Send(reply)) std::_Exit(1);
  });
  // It outlives each request, so that there is room to answer when the rest is used up.
  worker::Reply refusal;
  ToWire(too_large, *refusal.mutable_dropped());
  for (worker::Request request;;) {
    bool received = false;
    try {
      received = channel.Receive(request);
      if (!received) break;
      worker::Reply reply;
      handler.Handle(request, reply);
      if (!out_of_memory) channel.Send(reply);
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
    if (!std::exchange(out_of_memory, false)) continue;
    if (!received) {  // the rest of the request is still on its way
      refusal.set_allocated_fatal(refusal.release_dropped());
      channel.Send(refusal);
      break;
    }
    handler.Abandon(request);
    channel.Send(refusal);
  }
  std::_Exit(0);
}

}  // namespace batchloop
