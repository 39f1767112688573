#include "simcore/output/sealed_file.h"

#include <absl/strings/str_replace.h>

#include <fstream>

#include "simcore/model/status.h"
#include "simcore/output/checksum.h"
#include "simcore/output/destination.h"
#include "simcore/output/staged_file.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSummaryOpening = "{\n  \"crc32\": \"";

std::string SealOf(std::string_view opening, const Checksum& rest) {
  return fmt::format("{}{:08x}", opening, rest.crc32);
}

bool IsOurs(const fs::path& path, const SealedKind& kind) {
  if (!IsPlainFile(path)) return false;
  std::string seal = SealOf(kind.opening, {});
  std::ifstream file(path, std::ios::binary);
  if (!file.read(seal.data(), static_cast<std::streamsize>(seal.size())) ||
      !seal.starts_with(kind.opening)) {
    return kind.is_unsealed_ours != nullptr && kind.is_unsealed_ours(path);
  }
  const std::optional<Checksum> rest = ChecksumOf(path, seal.size());
  return rest && seal == SealOf(kind.opening, *rest);
}

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

std::string Seal(std::string_view opening, std::string_view rest) {
  Checksum checksum;
  checksum.Add(rest);
  return SealOf(opening, checksum).append(rest);
}

std::string SealSummary(std::string_view json) {
  return Seal(kSummaryOpening, fmt::format("\",{}", json.substr(1)));
}

bool IsUnchangedSummary(std::string_view text) {
  const std::string written = absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}});
  const size_t rest = std::min(written.size(), SealOf(kSummaryOpening, {}).size());
  return Seal(kSummaryOpening, written.substr(rest)) == written;
}

absl::Status ExpectReplaceable(const fs::path& path, const SealedKind& kind,
                               std::span<const std::string> inputs) {
  RETURN_IF_ERROR(ExpectWritableFolder(FolderOf(path)));
  RETURN_IF_ERROR(ExpectNoInput(path, inputs, kind.flag));
  return IsTaken(path) && !IsOurs(path, kind) ? NotOursError(path, kind.flag) : absl::OkStatus();
}

absl::Status WriteSealedFile(const fs::path& path, const SealedKind& kind, std::string_view text) {
  ClearAbandonedStaging(FolderOf(path));
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> file, StagedFile::Create(path));
  RETURN_IF_ERROR(file->Append(text));
  RETURN_IF_ERROR(file->Finish());
  if (!IsTaken(path) || IsOurs(path, kind)) return file->PublishAs(path);
  int attempt = 2;
  while (IsTaken(Numbered(path, attempt))) ++attempt;
  RETURN_IF_ERROR(file->PublishAs(Numbered(path, attempt)));
  return absl::FailedPreconditionError(
      fmt::format("{} has changed meanwhile, and is left as it is; ours is {}", path.string(),
                  Numbered(path, attempt).string()));
}

}  // namespace batchloop
