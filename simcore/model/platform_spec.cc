#include "simcore/model/platform_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>

namespace batchloop {

uint64_t Fingerprint(const PlatformSpec& spec) {
  // The other members follow from these.
  return std::hash<std::string>()(fmt::format(
      "{}",
      std::tie(spec.file, spec.xml, spec.source_lines, spec.trace_files, spec.simgrid_settings,
               spec.tcp_window_bytes, spec.text_order, spec.pfs_read_links, spec.pfs_write_links)));
}

}  // namespace batchloop
