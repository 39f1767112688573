#pragma once

#include <cstdio>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "batchloop/v1/scenario.pb.h"

namespace batchloop {

// Holds result files in a temporary file, so that a slow client keeps no worker waiting.
class ResultSpool {
 public:
  void Add(const v1::FileChunk& chunk);

  // Stops when `visit` returns false. Also reports a failure of Add.
  absl::Status ForEachChunk(absl::FunctionRef<bool(const v1::FileChunk&)> visit);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  absl::Status status_;
};

}  // namespace batchloop
