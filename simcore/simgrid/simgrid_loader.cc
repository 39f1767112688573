#include "simcore/simgrid/simgrid_loader.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <regex>
#include <simgrid/kernel/routing/NetPoint.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <system_error>

#include "absl/strings/str_replace.h"
#include "simcore/base/descriptors.h"
#include "simcore/model/added_router.h"
#include "simcore/model/status.h"
#include "simcore/simgrid/simgrid_guard.h"
#include "simcore/simgrid/simgrid_versions.h"

namespace batchloop {

namespace {

// SimGrid reads only files. These have no name on any disk, so an abort leaves nothing behind.
class MemoryFiles {
 public:
  MemoryFiles() = default;
  MemoryFiles(const MemoryFiles&) = delete;
  MemoryFiles& operator=(const MemoryFiles&) = delete;
  ~MemoryFiles() {
    for (const int file : files_) close(file);
  }

  int Add(const std::string& content) {
    const int file = CreateMemoryFile("platform");
    if (file >= 0) files_.push_back(file);
    if (file < 0 || write(file, content.data(), content.size()) != std::ssize(content)) {
      throw std::system_error(errno, std::generic_category(), "cannot hand a file to SimGrid");
    }
    return file;
  }

 private:
  std::vector<int> files_;
};

// For a name that it lacks, SimGrid lists up to 4 kB of those that it has, and stops amid a name.
std::string WithFewerNames(const std::string& words) {
  constexpr size_t kMaxNames = 20;
  size_t end = words.find("Existing netpoints:");
  for (size_t i = 0; i < kMaxNames && end != std::string::npos; ++i)
    end = words.find("','", end + 1);
  return end == std::string::npos ? words : words.substr(0, end) + "' and more";
}

// SimGrid calls this for each new host, and again when it seals the platform. The router must exist
// before the routes that name it, and come after the cluster's hosts, since those find their links
// by their order of creation.
void AddRouterAfterLastHost(const simgrid::s4u::Host& host) {
  const char* name = host.get_property(kAddedRouterProperty);
  const char* hosts = host.get_property(kHostsBeforeRouterProperty);
  if (name == nullptr || hosts == nullptr || std::to_string(host.get_netpoint()->id() + 1) != hosts)
    return;
  if (simgrid::s4u::Engine::get_instance()->netpoint_by_name_or_null(name) == nullptr)
    any_simgrid::AddRouter(*host.get_englobing_zone(), name);
}

// SimGrid 4 crashes on a torus, a fat tree or a dragonfly that is in no zone. Each line keeps its
// number.
std::string WithClusterInZone(std::string xml) {
  const size_t begin = xml.find("<cluster ");
  if (begin >= std::min(xml.find("<zone "), xml.find("<AS "))) return xml;
  size_t end = xml.find(">\n", begin);
  if (end != std::string::npos && xml[end - 1] != '/')
    end = xml.find('>', xml.find("</cluster", end));
  if (end == std::string::npos) return xml;
  xml.insert(end + 1, "</zone>");
  xml.insert(begin, R"(<zone id="batchloop/platform" routing="Full">)");
  return xml;
}

// Puts the user's file and line in place of those of the copy that SimGrid read.
std::string Locate(const PlatformSpec& spec, const std::string& words) {
  const std::regex place(R"((Parse error (at|in) )?/proc/self/fd/\d+(:(\d+))?:? *|)"
                         R"(Invalid XML \((XML input line (\d+), )?state \d+\): *)");
  size_t line = 0;
  for (auto match = std::sregex_iterator(words.begin(), words.end(), place);
       match != std::sregex_iterator(); ++match) {
    for (const int group : {4, 6}) {
      if ((*match)[group].matched) line = std::stoul((*match)[group]);
    }
  }
  const std::string reason = WithFewerNames(absl::StrReplaceAll(
      std::regex_replace(words, place, ""), {{"does name a node", "does not name a node"}}));
  if (line == 0 || line > spec.source_lines.size()) return spec.file + ": " + reason;
  return fmt::format("{}:{}: {}", spec.file, spec.source_lines[line - 1], reason);
}

}  // namespace

absl::Status LoadIntoSimGrid(const PlatformSpec& spec, absl::FunctionRef<void()> then) {
  using simgrid::s4u::Engine;
  StartSimGrid();
  return GuardSimGrid(
      [&spec](const std::string& words) { return Locate(spec, words); },
      [&] {
        // SimGrid has no way to say "no window".
        Engine::set_config("network/TCP-gamma", std::min(spec.tcp_window_bytes, 1e200));
        for (const auto& [key, value] : spec.simgrid_settings) Engine::set_config(key, value);
        simgrid::s4u::Host::on_creation_cb(AddRouterAfterLastHost);
        MemoryFiles files;
        std::vector<std::pair<std::string, std::string>> trace_paths;
        trace_paths.reserve(spec.trace_files.size());
        for (const std::string& trace : spec.trace_files) {
          // Relative to the platform, since SimGrid 3.32 cannot open a trace by an absolute path.
          trace_paths.emplace_back(TracePlaceholder(trace_paths.size()),
                                   fmt::format("../fd/{}", files.Add(trace)));
        }
        const int platform =
            files.Add(WithClusterInZone(absl::StrReplaceAll(spec.xml, trace_paths)));
        Engine::get_instance()->load_platform(fmt::format("/proc/self/fd/{}", platform));
        // Until then, a zone with listed routes has none from a host to itself.
        Engine::get_instance()->seal_platform();
        then();
      });
}

}  // namespace batchloop
