#include "server/store/upload.h"

#include "batchloop/stored/stored.pb.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr const char* kKind = "inputs";
constexpr size_t kMostFiles = 1'000'000;

}  // namespace

std::optional<std::string> Upload::machine() const {
  const std::lock_guard lock(mutex_);
  return machine_;
}

void Upload::set_machine(std::string machine) {
  const std::lock_guard lock(mutex_);
  machine_ = std::move(machine);
}

absl::Status Upload::Store(const std::filesystem::path& path) {
  const std::lock_guard lock(mutex_);
  if (stored_ && stored_->LinkAs(path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::Create(path, kKind));
  RETURN_IF_ERROR(file->Append(bytes_));
  RETURN_IF_ERROR(file->Sync());
  stored_ = std::move(file);
  return absl::OkStatus();
}

std::shared_ptr<Upload> UploadCache::Intern(std::string bytes) {
  const size_t hash = std::hash<std::string>()(bytes);
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    if (auto known = entry->second.lock(); known && known->bytes() == bytes) return known;
  }
  std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
  auto upload = std::make_shared<Upload>(++serial_, std::move(bytes));
  by_hash_.emplace(hash, upload);
  return upload;
}

absl::StatusOr<std::shared_ptr<Upload>> UploadCache::Read(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const auto file, RecordFile::Open(path, kKind, RecordFile::Access::kRead));
  uint64_t offset = file->begin();
  std::string bytes;
  ASSIGN_OR_RETURN(const bool whole, file->Read(offset, bytes));
  if (!whole) return absl::DataLossError(path.string() + ": it is damaged");
  return Intern(std::move(bytes));
}

absl::Status UploadBuilder::Add(const v1::CreateSimulationRequest& request) {
  if (!head_.has_scenario()) {
    if (!request.has_scenario()) return BadInput("expected a scenario in the first message");
    head_ = request;
    head_.clear_files();
  } else if (request.has_scenario() || !request.simulation_id().empty() ||
             !request.steering_key().empty() || request.no_journal()) {
    return BadInput("expected nothing but files after the first message");
  }
  bytes_ += request.ByteSizeLong();
  if (bytes_ > most_bytes_)
    return PastLimit("the upload is", "{} bytes (--max-input-bytes)", most_bytes_);
  for (const v1::FileChunk& chunk : request.files()) {
    if (chunk.name().empty()) return BadInput("expected a name for each chunk of a file");
    files_[chunk.name()] += chunk.has_text() ? chunk.text() : chunk.data();
    if (files_.size() > kMostFiles) return PastLimit("the upload is", "{} files", kMostFiles);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> UploadBuilder::Finish() {
  if (!head_.has_scenario()) return BadInput("expected a message with a scenario");
  stored::Inputs inputs;
  *inputs.mutable_scenario() = head_.scenario();
  inputs.mutable_scenario()->clear_window();
  inputs.mutable_scenario()->clear_seed();
  for (auto& [name, content] : std::exchange(files_, {})) {
    v1::FileChunk& file = *inputs.add_files();
    file.set_name(name);
    file.set_data(std::move(content));
  }
  return inputs.SerializeAsString();
}

}  // namespace batchloop
