#include "simcore/results/earlier_results.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "simcore/model/result_files.h"
#include "simcore/output/destination.h"
#include "simcore/output/sealed_file.h"
#include "simcore/results/table_headers.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr uintmax_t kLargestSummary = 1 << 20;

constexpr std::pair<const char*, std::string_view> kTables[] = {
    {kJobsFile, kJobsHeader},
    {kAllocationsFile, kAllocationsHeader},
    {kLinksFile, kLinksHeader},
    {kRanksFile, kRanksHeader},
    {kUsageFile, kUsageHeader}};
constexpr std::string_view kElastiSimHeaders[] = {kJobStatisticsHeader, kNodeUtilizationHeader,
                                                  kNetworkActivityHeader, kPfsUtilizationHeader,
                                                  kTaskTimesHeader};

// Null if it is not ours.
Json ReadOurSummary(const fs::path& path) {
  std::error_code error;
  if (!IsPlainFile(path) || fs::file_size(path, error) > kLargestSummary) return nullptr;
  Json summary = Json::parse(std::ifstream(path), nullptr, /*allow_exceptions=*/false);
  for (const char* key : {"format_version", "engine", "seed", "nodes", "jobs"}) {
    if (!summary.contains(key)) return nullptr;
  }
  return summary;
}

bool HasOurHeader(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string header;
  std::getline(file, header);
  for (const auto& [name, ours] : kTables) {
    if (path.filename() == name) return header == ours;
  }
  // A configuration has chosen the name.
  if (std::ranges::count(kElastiSimHeaders, header) > 0) return true;
  // The loads of CPUs and GPUs have a column for each node, so only their first sample tells.
  std::string sample;
  std::getline(file, sample);
  return header.starts_with("Time,") && sample.starts_with("0,") &&
         sample.find_first_not_of("0123456789.,") == std::string::npos;
}

}  // namespace

EarlierResults::EarlierResults(fs::path folder) : folder_(std::move(folder)) {
  Json summary = ReadOurSummary(folder_ / kSummaryFile);
  if (summary.is_null()) return;
  partial_ = summary["partial"] == true;
  if (summary.contains("files")) {
    listed_.emplace();
    for (const auto& [name, entry] : summary["files"].items()) {
      if (!IsPlainFileName(name) || name == kSummaryFile || !entry.is_object() ||
          !entry["bytes"].is_number_unsigned() || !entry["crc32"].is_number_unsigned()) {
        continue;
      }
      (*listed_)[name] = {entry["bytes"].get<uint64_t>(), entry["crc32"].get<uint32_t>()};
      names_.push_back(name);
    }
  } else {
    for (const auto& [name, header] : kTables) names_.emplace_back(name);
  }
  names_.emplace_back(kSummaryFile);
}

bool EarlierResults::Owns(const std::string& name) const {
  const fs::path path = folder_ / name;
  if (names_.empty() || !IsPlainFile(path)) return false;
  if (name == kSummaryFile) {
    std::ifstream file(path, std::ios::binary);
    return !listed_ || IsUnchangedSummary(std::string(std::istreambuf_iterator<char>(file), {}));
  }
  if (!listed_) return HasOurHeader(path);
  const auto listed = listed_->find(name);
  std::error_code error;
  return listed != listed_->end() && fs::file_size(path, error) == listed->second.bytes &&
         ChecksumOf(path) == listed->second;
}

}  // namespace batchloop
