// Stands in for slurmd: every message to a node succeeds at once. This uses names and one layout
// that are private to Slurm, which is why a version needs testing.

#include <slurm/slurm_errno.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "clients/bridges/slurm/preload/real.h"
#include "clients/bridges/slurm/preload/turns.h"

extern "C" {
void* slurm_list_create(void (*destroy)(void*));
void slurm_list_append(void* list, void* item);
void* slurm_xcalloc(size_t count, size_t size, bool clear, bool may_fail, const char* file,
                    int line, const char* function);
char* slurm_xstrdup(const char* text);
void* slurm_hostlist_create(const char* names);
void* slurm_hostlist_copy(void* hosts);
char* slurm_hostlist_shift(void* hosts);
void slurm_hostlist_destroy(void* hosts);
void slurm_msg_t_init(void* message);
char* rpc_num2string(uint16_t type);
void destroy_data_info(void* reply);
}

namespace {

constexpr uint16_t kReturnCodeType = 8001;  // RESPONSE_SLURM_RC
constexpr uint16_t kUnset = 0xfffe;

struct NodeReply {  // ret_data_info_t
  uint16_t type;
  uint32_t error;
  char* node_name;
  uint32_t* return_code;
};

// The place of the type differs between versions. A fresh message has it and the next word unset.
std::string_view TypeOf(const void* message) {
  static size_t place = 0;
  if (place == 0) {
    alignas(std::max_align_t) std::array<uint16_t, 2048> fresh{};
    slurm_msg_t_init(fresh.data());
    while (fresh.at(place) != kUnset || fresh.at(place + 1) != kUnset) ++place;
  }
  return rpc_num2string(static_cast<const uint16_t*>(message)[place]);
}

template <typename Value>
Value* Allocate() {
  return static_cast<Value*>(
      slurm_xcalloc(1, sizeof(Value), true, false, __FILE_NAME__, __LINE__, __func__));
}

// It takes over `hosts`.
void* RepliesOf(void* hosts, const void* message) {
  const std::string_view type = TypeOf(message);
  const bool ends_job = type == "REQUEST_TERMINATE_JOB" || type == "REQUEST_KILL_TIMELIMIT" ||
                        type == "REQUEST_KILL_PREEMPTED";
  if (ends_job || type == "REQUEST_BATCH_JOB_LAUNCH" || type == "REQUEST_SUSPEND_INT")
    batchloop::turns::NoteAction();
  void* replies = slurm_list_create(destroy_data_info);
  while (char* name = slurm_hostlist_shift(hosts)) {
    auto* reply = Allocate<NodeReply>();
    *reply = {kReturnCodeType, 0, slurm_xstrdup(name), Allocate<uint32_t>()};
    // Then slurmctld waits for no epilog.
    if (ends_job) *reply->return_code = ESLURMD_KILL_JOB_ALREADY_COMPLETE;
    slurm_list_append(replies, reply);
    std::free(name);
  }
  slurm_hostlist_destroy(hosts);
  return replies;
}

}  // namespace

REPLACES void* start_msg_tree(void* hosts, void* message, int /*timeout*/) {
  return RepliesOf(slurm_hostlist_copy(hosts), message);
}

REPLACES void* slurm_send_recv_msgs(const char* names, void* message, int /*timeout*/) {
  return RepliesOf(slurm_hostlist_create(names), message);
}

REPLACES void* slurm_send_addr_recv_msgs(void* message, char* name, int /*timeout*/) {
  return RepliesOf(slurm_hostlist_create(name), message);
}

REPLACES int slurm_send_only_node_msg(void* /*message*/) { return 0; }

REPLACES void slurm_send_msg_maybe(void* /*message*/) {}
