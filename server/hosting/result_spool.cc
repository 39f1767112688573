#include "server/hosting/result_spool.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <unistd.h>

#include "simcore/model/status.h"

namespace batchloop {

void ResultSpool::Add(const v1::FileChunk& chunk) {
  if (!status_.ok()) return;
  if (!file_) file_.reset(std::tmpfile());
  if (!file_ ||
      !google::protobuf::util::SerializeDelimitedToFileDescriptor(chunk, fileno(file_.get()))) {
    status_ = SystemError(errno, "cannot keep the results in a temporary file");
  }
}

absl::Status ResultSpool::ForEachChunk(absl::FunctionRef<bool(const v1::FileChunk&)> visit) {
  if (!status_.ok() || !file_) return status_;
  lseek(fileno(file_.get()), 0, SEEK_SET);
  google::protobuf::io::FileInputStream stream(fileno(file_.get()));
  bool at_end = false;
  for (v1::FileChunk chunk;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&chunk, &stream, &at_end);
       chunk.Clear()) {
    if (!visit(chunk)) return absl::CancelledError("the client has gone");
  }
  return at_end ? absl::OkStatus() : absl::DataLossError("cannot read the results back");
}

}  // namespace batchloop
