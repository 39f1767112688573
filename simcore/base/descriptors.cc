#include "simcore/base/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>

namespace batchloop {

int CreateMemoryFile(const char* name) {
  return static_cast<int>(syscall(SYS_memfd_create, name, MFD_CLOEXEC));
}

// Trying each number up to the limit can take minutes, so only the open ones are visited.
void CloseDescriptorsFrom(int first) {
  const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 4096> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, folder, &entries, entries.size())) > 0;) {
    for (long place = 0; place < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[place]);
      int descriptor = -1;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), descriptor);
      if (descriptor >= first && descriptor != folder) close(descriptor);
      place += entry->d_reclen;
    }
  }
  close(folder);
}

}  // namespace batchloop
