#include "clients/bridges/slurm/installation.h"

#include <algorithm>
#include <vector>

#include "clients/bridges/common/programs.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr const char* kHowToGetSlurm =
    "Get it in one of these ways:\n"
    "  on Debian or Ubuntu:  sudo apt-get install slurmctld libslurm-dev gcc slurmdbd slurm-client "
    "mariadb-server-core mariadb-client-core\n"
    "  on a cluster:         --slurm-root DIR, for the site's build with DIR/sbin/slurmctld\n"
    "  without root:         in the source of Slurm, ./configure --prefix=DIR --without-munge && "
    "make install; then --slurm-root DIR\n"
    "  in batchloop's clone: ./dev setup --bridges, which starts no daemon";

// The first of `names` under any of `prefixes`, or an empty path.
fs::path FirstFileIn(const Paths& prefixes, const Paths& names) {
  for (const fs::path& prefix : prefixes) {
    for (const fs::path& name : names) {
      if (std::error_code unreadable; fs::is_regular_file(prefix / name, unreadable))
        return prefix / name;
    }
  }
  return {};
}

fs::path PluginsIn(const Paths& prefixes) {
  Paths names;
  for (const fs::path folder : {"lib", "lib64", "lib/" BATCHLOOP_LIBRARY_ARCHITECTURE}) {
    for (const char* own : {"slurm", "slurm-wlm"})
      names.push_back(folder / own / "libslurmfull.so");
  }
  return FirstFileIn(prefixes, names).parent_path();
}

}  // namespace

absl::StatusOr<SlurmInstallation> SlurmInstallation::Find(const std::string& root) {
  SlurmInstallation slurm;
  Paths prefixes;
  if (root.empty()) {
    const absl::StatusOr<std::string> program = FindProgram({"slurmctld", "slurmctld-wlm"});
    if (!program.ok())
      return absl::NotFoundError(
          fmt::format("expected Slurm, but there is no slurmctld on PATH. {}", kHowToGetSlurm));
    slurm.slurmctld = fs::canonical(*program);
    // Packages of the programs may be unpacked apart from the system's libraries and headers.
    prefixes = {slurm.slurmctld.parent_path().parent_path(), "/usr"};
  } else {
    prefixes = {fs::absolute(root), fs::absolute(root) / "usr"};
    // Debian's slurmctld is a link, which leads out of an unpacked folder.
    slurm.slurmctld = FirstFileIn(prefixes, {"sbin/slurmctld-wlm", "sbin/slurmctld"});
    if (slurm.slurmctld.empty())
      return BadInput("--slurm-root: expected sbin/slurmctld or usr/sbin/slurmctld in {}", root);
  }
  slurm.plugins = PluginsIn(prefixes);
  if (slurm.plugins.empty())
    return absl::NotFoundError(fmt::format(
        "expected Slurm's plugins, with libslurmfull.so, in lib/slurm or lib64/slurm of {}. On "
        "Debian, the package slurm-wlm-basic-plugins has them",
        prefixes.front().string()));
  // What goes with this slurmctld lies no further away than its plugins.
  if (root.empty() && PluginsIn({prefixes.front()}) == slurm.plugins) prefixes.pop_back();
  slurm.slurmdbd = FirstFileIn(prefixes, {"sbin/slurmdbd"});
  slurm.sacctmgr = FirstFileIn(prefixes, {"bin/sacctmgr"});
  slurm.headers = FirstFileIn(prefixes, {"include/slurm/slurm.h"}).parent_path().parent_path();
  return slurm;
}

bool IsTestedSlurm(std::string_view version) {
  return std::any_of(std::begin(kTestedSlurms), std::end(kTestedSlurms),
                     [version](std::string_view tested) { return version.starts_with(tested); });
}

}  // namespace batchloop
