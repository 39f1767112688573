#pragma once

// File descriptors, by calls that glibc 2.17 lacks. The wheel is built for that one.
namespace batchloop {

// A file in memory, which is closed on exec. Returns -1 and sets errno if there is none.
int CreateMemoryFile(const char* name);

// Closes `first` and all above it. It allocates nothing, so it may run between fork and exec.
void CloseDescriptorsFrom(int first);

}  // namespace batchloop
