#include "server/store/upload.h"

#include "batchloop/stored/stored.pb.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMaxFiles = 1'000'000;

v1::Scenario WithoutEpisode(v1::Scenario scenario) {
  scenario.clear_window();
  scenario.clear_seed();
  return scenario;
}

bool IsWhole(const RecordFile& file) {
  std::string record;
  for (uint64_t offset = file.begin(); offset < file.end();) {
    if (!file.ReadExpected(offset, record).ok()) return false;
  }
  return true;
}

}  // namespace

std::optional<MachineKey> Upload::machine() const {
  const std::lock_guard lock(machine_mutex_);
  return machine_;
}

void Upload::set_machine(MachineKey machine) {
  const std::lock_guard lock(machine_mutex_);
  machine_ = std::move(machine);
}

absl::Status Upload::ReadParts(RecordSink visit) const {
  std::string record;
  uint64_t offset = resolved_->begin();
  RETURN_IF_ERROR(resolved_->ReadExpected(offset, record));
  while (offset < resolved_->end()) {
    RETURN_IF_ERROR(resolved_->ReadExpected(offset, record));
    RETURN_IF_ERROR(visit(record));
  }
  return absl::OkStatus();
}

absl::Status Upload::Store(const std::filesystem::path& path, v1::Scenario scenario,
                           RecordSource parts) {
  const std::lock_guard lock(store_mutex_);
  // A copy that has been damaged since must not spoil a new simulation.
  if (copy_ && IsWhole(*copy_) && copy_->LinkAs(path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::Create(path, kInputsFile));
  stored::Inputs head;
  *head.mutable_scenario() = WithoutEpisode(std::move(scenario));
  head.set_machine(machine().value_or(MachineKey()).name);
  RETURN_IF_ERROR(file->Append(head.SerializeAsString()));
  RETURN_IF_ERROR(parts([&file](std::string_view part) { return file->Append(part); }));
  RETURN_IF_ERROR(file->Sync());
  copy_ = std::move(file);
  return absl::OkStatus();
}

std::shared_ptr<Upload> UploadCache::Intern(std::string bytes, bool format_1) {
  const size_t hash = std::hash<std::string>()(bytes);
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    auto known = entry->second.lock();
    if (known && known->format_1() == format_1 && known->bytes() == bytes) return known;
  }
  std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
  auto upload = std::make_shared<Upload>(++serial_, std::move(bytes), format_1);
  by_hash_.emplace(hash, upload);
  return upload;
}

absl::StatusOr<std::shared_ptr<Upload>> UploadCache::Read(RecordFile::Pointer file,
                                                          v1::Scenario& scenario) {
  uint64_t offset = file->begin();
  std::string bytes;
  RETURN_IF_ERROR(file->ReadExpected(offset, bytes));
  stored::Inputs head;
  if (!head.ParseFromString(bytes)) return absl::DataLossError(file->name() + ": it is damaged");
  scenario = head.scenario();
  if (file->format() == 1) return Intern(std::move(bytes), true);

  const std::lock_guard lock(mutex_);
  std::erase_if(by_file_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Upload>& known = by_file_[file->identity()];
  if (auto upload = known.lock()) return upload;
  auto upload = std::make_shared<Upload>(++serial_, std::move(file), head.machine());
  known = upload;
  return upload;
}

absl::Status UploadBuilder::Add(const v1::CreateSimulationRequest& request) {
  if (!head_.has_scenario()) {
    if (!request.has_scenario()) return BadInput("expected a scenario in the first message");
    head_ = request;
    head_.clear_files();
  } else if (request.has_scenario() || !request.simulation_id().empty() ||
             !request.steering_key().empty() || request.no_journal() || request.temporary()) {
    return BadInput("expected nothing but files after the first message");
  }
  bytes_ += request.ByteSizeLong();
  if (bytes_ > max_bytes_)
    return PastLimit("the upload is", "{} bytes (--max-input-bytes)", max_bytes_);
  for (const v1::FileChunk& chunk : request.files()) {
    if (chunk.name().empty()) return BadInput("expected a name for each chunk of a file");
    files_[chunk.name()] += chunk.has_text() ? chunk.text() : chunk.data();
    if (files_.size() > kMaxFiles) return PastLimit("the upload is", "{} files", kMaxFiles);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> UploadBuilder::Finish() {
  if (!head_.has_scenario()) return BadInput("expected a message with a scenario");
  stored::Inputs inputs;
  *inputs.mutable_scenario() = WithoutEpisode(head_.scenario());
  for (auto& [name, content] : std::exchange(files_, {})) {
    v1::FileChunk& file = *inputs.add_files();
    file.set_name(name);
    file.set_data(std::move(content));
  }
  return inputs.SerializeAsString();
}

}  // namespace batchloop
