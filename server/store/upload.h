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

// Tells which workers may hold a scenario.
struct MachineKey {
  std::string name;            // Equal for equal platforms, and empty for all flat machines.
  bool needs_simgrid = false;  // Also true if that is not known.
};

inline constexpr const char* kInputsFile = "inputs";

// What a worker loads a scenario from, but for the window and the seed: the files that a client has
// sent or, for a stored run, what they were resolved to. Thread-safe.
class Upload {
 public:
  Upload(uint64_t serial, std::string bytes, bool format_1)
      : serial_(serial), bytes_(std::move(bytes)), format_1_(format_1) {}
  Upload(uint64_t serial, RecordFile::Pointer resolved, std::string machine)
      : serial_(serial),
        resolved_(std::move(resolved)),
        machine_({std::move(machine), /*needs_simgrid=*/true}) {}

  uint64_t serial() const { return serial_; }
  // A stored::Inputs with the files, unless it is resolved.
  const std::string& bytes() const { return bytes_; }
  // Whether those files are from a folder of format 1.
  bool format_1() const { return format_1_; }
  bool resolved() const { return resolved_ != nullptr; }
  // Of one that is resolved: each stored::ScenarioPart.
  absl::Status ReadParts(RecordSink visit) const;

  // The machine that it needs, once a worker has told.
  std::optional<MachineKey> machine() const;
  void set_machine(MachineKey machine);

  // Writes the resolved scenario that `parts` gives, or makes a hard link to an earlier copy.
  absl::Status Store(const std::filesystem::path& path, v1::Scenario scenario, RecordSource parts);

 private:
  const uint64_t serial_;
  const std::string bytes_;
  const bool format_1_ = false;
  const RecordFile::Pointer resolved_;
  mutable std::mutex machine_mutex_;
  std::optional<MachineKey> machine_;
  std::mutex store_mutex_;
  RecordFile::Pointer copy_;
};

// Gives equal uploads one object while any is in use, so that they are kept and loaded once.
// Thread-safe.
class UploadCache {
 public:
  std::shared_ptr<Upload> Intern(std::string bytes, bool format_1 = false);
  // From a file `inputs` of any format. `scenario` gets its settings.
  absl::StatusOr<std::shared_ptr<Upload>> Read(RecordFile::Pointer file, v1::Scenario& scenario);

 private:
  std::mutex mutex_;
  uint64_t serial_ = 0;
  std::multimap<size_t, std::weak_ptr<Upload>> by_hash_;
  std::map<std::pair<uint64_t, uint64_t>, std::weak_ptr<Upload>> by_file_;
};

// Joins the messages of one CreateSimulation call.
class UploadBuilder {
 public:
  explicit UploadBuilder(uint64_t max_bytes) : max_bytes_(max_bytes) {}

  absl::Status Add(const v1::CreateSimulationRequest& request);

  // The first message, without its files.
  const v1::CreateSimulationRequest& head() const { return head_; }

  // Returns a stored::Inputs, and keeps no file.
  absl::StatusOr<std::string> Finish();

 private:
  uint64_t max_bytes_;
  v1::CreateSimulationRequest head_;
  std::map<std::string, std::string> files_;
  uint64_t bytes_ = 0;
};

}  // namespace batchloop
