#include "server/worker/worker.h"

#include <poll.h>
#include <sys/prctl.h>

#include <cstdlib>
#include <thread>

#include "server/wire/wire.h"
#include "server/worker/channel.h"
#include "server/worker/request_handler.h"
#include "simcore/machine/simgrid_guard.h"

namespace batchloop {
namespace {

[[noreturn]] void ExitWithServer() {
  pollfd socket{.fd = kWorkerSocket, .events = POLLRDHUP};
  while (poll(&socket, 1, -1) <= 0) {
  }
  std::_Exit(0);
}

}  // namespace

void RunWorker() {
  prctl(PR_SET_NAME, "batchloop");  // it was started as /proc/self/exe
  std::thread(ExitWithServer).detach();
  Channel channel(kWorkerSocket);
  SetSimGridAbortHandler([&channel](const absl::Status& status) {
    worker::Reply reply;
    ToWire(status, *reply.mutable_fatal());
    channel.Send(reply);
    std::_Exit(2);
  });
  RequestHandler handler([&channel](const worker::Reply& reply) {
    if (!channel.Send(reply)) std::_Exit(1);
  });
  for (worker::Request request; channel.Receive(request);) handler.Handle(request);
  std::_Exit(0);
}

}  // namespace batchloop
