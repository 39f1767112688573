#include "simcore/workload/workload_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/match.h"
#include "simcore/model/result_files.h"
#include "simcore/model/status.h"
#include "simcore/output/sealed_file.h"
#include "simcore/workload/writers.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

// Release 0.1.0 left no seal, so its files are known by their exact layout.

bool IsReleasedSwfRow(const std::string& line) {
  const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
  constexpr size_t kNeverKnown[] = {5, 6, 9, 13, 14, 16, 17};
  return fields.size() == 18 && fields[4] == fields[7] &&
         std::ranges::all_of(kNeverKnown, [&](size_t field) { return fields[field] == "-1"; });
}

bool IsReleasedSwf(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line) || line != "; Version: 2.2") return false;
  for (bool second = true; std::getline(file, line); second = false) {
    if (!(second && line.starts_with("; MaxProcs: ")) && !IsReleasedSwfRow(line)) return false;
  }
  return file.eof();
}

bool IsReleasedJobList(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  if (line.starts_with(R"({"num_nodes": )")) std::getline(file, line);
  if (!line.starts_with(R"({"applications": {)") && !line.starts_with(R"( "applications": {)"))
    return false;
  while (std::getline(file, line) && line.starts_with(R"(  "application)")) {
  }
  if (line != R"( "jobs": [)") return false;
  while (std::getline(file, line) && line.starts_with(R"(  {"id":")") &&
         absl::StrContains(line, R"(","type":")")) {
    if (line.ends_with("}]}")) return !std::getline(file, line);
  }
  return false;
}

constexpr SealedKind kSwf{"--out", kSwfOpening, IsReleasedSwf};
constexpr SealedKind kJobList{"--out", kJobListOpening, IsReleasedJobList};

std::string EndingOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

}  // namespace

absl::Status ExpectRoomForWorkload(const fs::path& path, std::span<const std::string> inputs) {
  const std::string ending = EndingOf(path);
  if ((ending != ".swf" && ending != ".json") || !IsPlainFileName(path.filename().string()))
    return BadInput("--out: expected a name that ends in .swf or .json, found {}", path.string());
  return ExpectReplaceable(path, ending == ".swf" ? kSwf : kJobList, inputs);
}

absl::Status WriteWorkloadFile(const Workload& workload, const fs::path& path,
                               std::vector<std::string>& losses) {
  if (EndingOf(path) != ".swf") return WriteSealedFile(path, kJobList, WriteJobList(workload));
  ASSIGN_OR_RETURN(const std::string text, WriteSwf(workload, losses));
  return WriteSealedFile(path, kSwf, text);
}

}  // namespace batchloop
