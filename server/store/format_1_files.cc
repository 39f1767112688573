#include "server/store/format_1_files.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <pugixml.hpp>
#include <sstream>

#include "simcore/formats/platforms/platform_master.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/resource_fields.h"

namespace batchloop {

namespace {

// A JSON object whose values are written out.
using Members = std::map<std::string, std::string>;

// All that release 0.1.0 read of a profile.
constexpr const char* kProfileKeys[] = {
    "type",    "ret",  "delay", "cpu", "com",           "generation_strategy", "seq",     "repeat",
    "storage", "host", "from",  "to",  "bytes_to_read", "bytes_to_write",      "nb_bytes"};

std::string AsMember(const std::string& key, const std::string& value) {
  std::string json = "\"";
  for (const unsigned char letter : key) {
    if (letter < ' ' || letter == '"' || letter == '\\') {
      json += fmt::format("\\u{:04x}", letter);
    } else {
      json += static_cast<char>(letter);
    }
  }
  return json + "\":" + value;
}

std::string AsJson(const Members& members) {
  std::string json = "{";
  for (const auto& [key, value] : members)
    json += (json.size() > 1 ? "," : "") + AsMember(key, value);
  return json + "}";
}

Members MembersOf(const JsonValue& object, std::span<const char* const> keys) {
  Members members;
  for (const char* key : keys) {
    if (const JsonValue value = object[key]; value.present()) members[key] = value.Dump();
  }
  return members;
}

void StateAmounts(const std::string& type, Members& profile) {
  if (type == "parallel" || type == "paralleltaskprofile") {
    // A list of zeros would suit jobs of one size only. Batsim 5's type may lack one of its lists.
    profile["type"] = R"("ParallelTaskProfile")";
    if (profile.contains("cpu") || profile.contains("com")) return;
    profile["type"] = R"("parallel_homogeneous_total")";
    profile["cpu"] = profile["com"] = "0";
  } else if (type == "parallel_homogeneous" || type == "parallel_homogeneous_total" ||
             type == "paralleltaskhomogeneousprofile") {
    profile.try_emplace("cpu", "0");
    profile.try_emplace("com", "0");
  } else if (type == "parallel_homogeneous_pfs" ||
             type == "paralleltaskonstoragehomogeneousprofile") {
    profile.try_emplace("bytes_to_read", "0");
  } else if (type == "data_staging" || type == "paralleltaskdatastagingbetweenstoragesprofile") {
    profile.try_emplace("nb_bytes", "0");
  }
}

std::optional<std::string> RewriteBatsimWorkload(const InputFile& file) {
  Findings findings(kHighestLimits);
  const JsonDocument document(file, findings);
  const JsonValue root = document.root();
  const JsonValue profiles = root["profiles"];
  if (!profiles.is_object() || !root["jobs"].is_array()) return std::nullopt;
  Members rewritten;
  profiles.ForEachMember([&rewritten](const std::string& name, const JsonValue& profile) {
    Members members = MembersOf(profile, kProfileKeys);
    StateAmounts(absl::AsciiStrToLower(profile["type"].AsWritten()), members);
    rewritten[name] = AsJson(members);
  });
  constexpr const char* kKeptKeys[] = {"nb_res", "jobs"};
  Members workload = MembersOf(root, kKeptKeys);
  workload["profiles"] = AsJson(rewritten);
  return AsJson(workload);
}

bool IsResourceKey(std::string_view key) {
  return std::ranges::any_of(
      kResourceKeys, [key](std::string_view known) { return EqualIgnoringCase(key, known); });
}

// Release 0.1.0 knew none of the keys for resources, so a file may have them with any meaning.
std::optional<std::string> HideResourceKeys(const InputFile& file) {
  Findings findings(kHighestLimits);
  const JsonDocument document(file, findings);
  const JsonValue root = document.root();
  const JsonValue list = root.is_array() ? root : root["jobs"];
  if (!list.is_array()) return std::nullopt;
  bool has_any = false;
  std::string jobs;
  list.ForEachElement([&](const JsonValue& job) {
    jobs += jobs.empty() ? "[{" : ",{";
    job.ForEachMember([&](const std::string& key, const JsonValue& value) {
      const bool hide = IsResourceKey(key);
      has_any |= hide;
      if (!jobs.ends_with('{')) jobs += ',';
      jobs += AsMember(hide ? std::string(kHiddenKeyPrefix) + key : key, value.Dump());
    });
    jobs += '}';
  });
  if (!has_any || findings.failed()) return std::nullopt;
  jobs += ']';
  if (root.is_array()) return jobs;
  Members members;
  root.ForEachMember([&](const std::string& key, const JsonValue& value) {
    members[key] = EqualIgnoringCase(key, "jobs") ? jobs : value.Dump();
  });
  return AsJson(members);
}

std::optional<std::string> RewritePlatform(const InputFile& file) {
  pugi::xml_document document;
  // With its comments and blanks, so that messages still name the user's lines.
  if (!document.load_buffer(file.content.data(), file.content.size(),
                            pugi::parse_default | pugi::parse_comments | pugi::parse_ws_pcdata,
                            pugi::encoding_utf8))
    return std::nullopt;
  const std::vector<HostTag> hosts = ListHostTags(document.document_element());
  const HostTag* master = FindUnmarkedMaster(hosts);
  if (master == nullptr) return std::nullopt;
  master->AddProperty("role", "compute_node");
  const auto before_root = file.content.begin() + document.document_element().offset_debug();
  std::ostringstream text;
  text << std::string(std::count(file.content.begin(), before_root, '\n'), '\n');
  document.document_element().print(text, "", pugi::format_raw);
  return text.str();
}

}  // namespace

Bundle WithFormat1Meanings(Bundle files) {
  for (auto& [name, content] : files) {
    const absl::StatusOr<InputFile> file = BundleSource(files, kHighestLimits).Read(name, "");
    if (!file.ok()) continue;
    const size_t first = file->content.find_first_not_of(" \t\r\n");
    const char lead = first != std::string::npos ? file->content[first] : ' ';
    std::optional<std::string> rewritten;
    if (lead == '{' || lead == '/') rewritten = RewriteBatsimWorkload(*file);
    if (lead == '{' || lead == '/' || lead == '[') {
      if (auto hidden = HideResourceKeys({file->name, rewritten.value_or(file->content)}))
        rewritten = std::move(hidden);
    }
    if (lead == '<') rewritten = RewritePlatform(*file);
    if (rewritten) content = *std::move(rewritten);
  }
  return files;
}

}  // namespace batchloop
