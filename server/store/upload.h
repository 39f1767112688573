#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "batchloop/v1/simulator.pb.h"
#include "server/store/record_file.h"

namespace batchloop {

// A scenario's files, and all its settings but the window and the seed. Thread-safe.
class Upload {
 public:
  Upload(uint64_t serial, std::string bytes) : serial_(serial), bytes_(std::move(bytes)) {}

  uint64_t serial() const { return serial_; }
  // A stored::Inputs.
  const std::string& bytes() const { return bytes_; }

  // The name of the machine that it needs, once a worker has told.
  std::optional<std::string> machine() const;
  void set_machine(std::string machine);

  // As a hard link to an earlier copy, where that can be made.
  absl::Status Store(const std::filesystem::path& path);

 private:
  const uint64_t serial_;
  const std::string bytes_;
  mutable std::mutex mutex_;
  std::optional<std::string> machine_;
  RecordFile::Pointer stored_;
};

// Gives equal uploads one object while any is in use, so that they are kept and loaded once.
// Thread-safe.
class UploadCache {
 public:
  std::shared_ptr<Upload> Intern(std::string bytes);
  // From what Upload::Store wrote.
  absl::StatusOr<std::shared_ptr<Upload>> Read(const std::filesystem::path& path);

 private:
  std::mutex mutex_;
  uint64_t serial_ = 0;
  std::multimap<size_t, std::weak_ptr<Upload>> by_hash_;
};

// Joins the messages of one CreateSimulation call.
class UploadBuilder {
 public:
  explicit UploadBuilder(uint64_t most_bytes) : most_bytes_(most_bytes) {}

  absl::Status Add(const v1::CreateSimulationRequest& request);

  // The first message, without its files.
  const v1::CreateSimulationRequest& head() const { return head_; }

  // Returns a stored::Inputs, and keeps no file.
  absl::StatusOr<std::string> Finish();

 private:
  uint64_t most_bytes_;
  v1::CreateSimulationRequest head_;
  std::map<std::string, std::string> files_;
  uint64_t bytes_ = 0;
};

}  // namespace batchloop
