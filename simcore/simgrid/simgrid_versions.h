#pragma once

#include <simgrid/version.h>

#include <functional>
#include <simgrid/s4u/Disk.hpp>
#include <simgrid/s4u/Exec.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Io.hpp>
#include <simgrid/s4u/Link.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <string>

// The calls that SimGrid has renamed between the versions that cmake/Dependencies.cmake accepts.
namespace batchloop::any_simgrid {

namespace s4u = simgrid::s4u;
using CompletionHandler = std::function<void(const s4u::Activity&)>;

#if SIMGRID_VERSION >= 33400
inline void OnCompletion(const CompletionHandler& handler) {
  s4u::Exec::on_completion_cb(handler);
  s4u::Io::on_completion_cb(handler);
}
inline void StartUnlessVetoed(s4u::Exec& exec) { exec.start(); }
inline double LoadOf(const s4u::Link& link) { return link.get_load(); }
#else
inline void OnCompletion(const CompletionHandler& handler) {
  s4u::Activity::on_completion_cb(handler);
}
inline void StartUnlessVetoed(s4u::Exec& exec) { exec.vetoable_start(); }
inline double LoadOf(const s4u::Link& link) { return link.get_usage(); }
#endif

#if SIMGRID_VERSION >= 40000
inline void AddRouter(s4u::NetZone& zone, const std::string& name) { zone.add_router(name); }
inline s4u::Disk* AddDisk(s4u::Host& host, const std::string& name, double read_bytes_per_second,
                          double write_bytes_per_second) {
  return host.add_disk(name, read_bytes_per_second, write_bytes_per_second)->seal();
}
#else
inline void AddRouter(s4u::NetZone& zone, const std::string& name) { zone.create_router(name); }
inline s4u::Disk* AddDisk(s4u::Host& host, const std::string& name, double read_bytes_per_second,
                          double write_bytes_per_second) {
  return host.create_disk(name, read_bytes_per_second, write_bytes_per_second)->seal();
}
#endif

}  // namespace batchloop::any_simgrid
