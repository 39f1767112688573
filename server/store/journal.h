#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "batchloop/stored/stored.pb.h"
#include "server/store/record_file.h"
#include "server/store/upload.h"

namespace batchloop {

// All that it takes to repeat a simulation, in a folder of its own. With an empty path for a
// folder, only the steps are kept, and only as long as this object. Not thread-safe.
class Journal {
 public:
  using Pointer = std::unique_ptr<Journal>;

  // Where an existing journal leaves off.
  struct Ending {
    stored::Start start;  // with the latest key
    std::optional<stored::Step> last_step;
    uint64_t torn_bytes = 0;
  };

  // The folder appears whole, or not at all.
  static absl::StatusOr<Pointer> Create(const std::filesystem::path& folder, Upload& upload,
                                        const stored::Start& start);
  absl::StatusOr<Pointer> Fork(const std::filesystem::path& folder, Upload& upload,
                               const std::string& steering_key) const;

  // With write access, a torn last record is cut off.
  static absl::StatusOr<Pointer> Open(const std::filesystem::path& folder,
                                      RecordFile::Access access, Ending& ending);

  Journal(std::filesystem::path folder, RecordFile::Pointer file)
      : folder_(std::move(folder)), file_(std::move(file)) {}

  bool durable() const { return !folder_.empty(); }
  std::filesystem::path inputs_path() const;

  // These outlast the process at once, and the machine after Sync().
  absl::Status Append(const stored::Entry& entry) {
    return file_->Append(entry.SerializeAsString());
  }
  absl::Status Sync() const { return durable() ? file_->Sync() : absl::OkStatus(); }
  // Drops the steps and the results.
  absl::Status Restart(const stored::Start& start);

  // As RecordFile::Read.
  uint64_t begin() const { return file_->begin(); }
  absl::StatusOr<bool> Read(uint64_t& offset, stored::Entry& entry) const;

 private:
  static absl::StatusOr<Pointer> Make(const std::filesystem::path& folder, Upload& upload,
                                      const Journal* parent, const stored::Entry& entry);

  std::filesystem::path folder_;
  RecordFile::Pointer file_;
};

// Where the results of a finished run are kept, beside its journal.
inline std::filesystem::path ResultsIn(const std::filesystem::path& folder) {
  return folder / "results";
}

// The record of a step, less its request.
void Describe(const v1::StepResponse& response, stored::Step& step);

}  // namespace batchloop
