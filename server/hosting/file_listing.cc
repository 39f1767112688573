#include "server/hosting/file_listing.h"

#include "server/worker/limits_wire.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status ListNamedFiles(SharedState& shared, const Account& caller,
                            v1::ListNamedFilesRequest file, Deadline deadline,
                            v1::ListNamedFilesResponse& response) {
  if (file.kind() == v1::INPUT_KIND_UNSPECIFIED || !v1::InputKind_IsValid(file.kind()))
    return BadInput("expected the kind of the file in the first message");
  worker::Request request;
  worker::Listing& listing = *request.mutable_list_named_files();
  *listing.mutable_file() = std::move(file);
  ToWire(caller.limits, *listing.mutable_limits());
  ASSIGN_OR_RETURN(const WorkerPool::Lease reader, shared.pool.ShareReader(caller));
  worker::Reply reply;
  RETURN_IF_ERROR(reader->Call(request, reply, Tenant(caller, /*has_journal=*/false), deadline));
  response.Swap(reply.mutable_named_files());
  return absl::OkStatus();
}

}  // namespace batchloop
