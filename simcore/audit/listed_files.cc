#include "simcore/audit/listed_files.h"

#include <fmt/format.h>

#include "simcore/model/result_files.h"
#include "simcore/model/status.h"
#include "simcore/output/checksum.h"

namespace batchloop {

namespace {

constexpr double kMaxBytes = 1e18;

// A spreadsheet's line ends, separators, quotes or byte-order mark. We write none of them there.
bool HasForeignHeader(std::string_view start) {
  const std::string_view header = start.substr(0, start.find('\n'));
  return header.starts_with("\xef\xbb\xbf") || header.starts_with('"') || header.ends_with('\r') ||
         header.find(',') > header.find_first_of(";\t\r");
}

struct Found {
  Checksum checksum;
  bool foreign_header = false;
  bool ends_in_line_break = false;
};

absl::StatusOr<Found> Examine(const std::string& path, InputSource& source) {
  Found found;
  RETURN_IF_ERROR(source.Scan(path, [&found](std::string_view block) {
    if (block.empty()) return;
    if (found.checksum.bytes == 0) found.foreign_header = HasForeignHeader(block);
    found.checksum.Add(block);
    found.ends_in_line_break = block.ends_with('\n');
  }));
  return found;
}

void Judge(const std::string& name, const Checksum& written, const Found& found, Audit& audit) {
  if (found.checksum == written) return;
  if (found.checksum.bytes == written.bytes)
    return audit.Add(fmt::format("{} is damaged: it has its size, but not its checksum", name));
  // A spreadsheet may do no more than drop digits. That is told from a cut only where the summary
  // says which rows to expect.
  const bool rows_are_known = name == kJobsFile || (name == kAllocationsFile && !audit.partial);
  if (found.checksum.bytes < written.bytes && !found.foreign_header &&
      !(rows_are_known && found.ends_in_line_break)) {
    return audit.Add(fmt::format("{} is cut short: it has {} of its {} bytes", name,
                                 found.checksum.bytes, written.bytes));
  }
  audit.resaved.push_back(name);
}

}  // namespace

void CheckListedFiles(const std::string& folder, const JsonValue& listed, InputSource& source,
                      Audit& audit) {
  for (const char* name : {kJobsFile, kAllocationsFile}) {
    if (!listed[name].present()) audit.Add(fmt::format("{} does not list {}", kSummaryFile, name));
  }
  listed.ForEachMember([&](const std::string& name, const JsonValue& entry) {
    const Checksum written{static_cast<uint64_t>(entry["bytes"].Number(0, kMaxBytes)),
                           entry["crc32"].Count(0, UINT32_MAX)};
    if (!IsPlainFileName(name)) entry.Fail("expected the name of a file in this folder");
    if (listed.findings().failed()) return;
    if (const absl::StatusOr<Found> found = Examine(folder + "/" + name, source); found.ok()) {
      Judge(name, written, *found, audit);
    } else {
      audit.Add(fmt::format("{} is missing: {}", name, MessageOf(found.status())));
    }
  });
}

}  // namespace batchloop
