// Stands in for slurmd, preloaded into slurmctld: every message to a node succeeds at once. This
// uses names and one layout that are private to Slurm, which is why a version needs testing.

#include <slurm/slurm_errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming)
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
const char* rpc_num2string(uint16_t type);
void destroy_data_info(void* reply);
// NOLINTEND(readability-identifier-naming)

// In the library of the clock: Slurm has launched, suspended, resumed or ended a job.
void BatchloopNoteAction(void);
void ShortenBackfill(void);    // in backfill.c
void ReleaseGpusByType(void);  // in gpu_types.c

enum { kReturnCodeType = 8001 };  // RESPONSE_SLURM_RC
enum { kUnset = 0xfffe, kLargestMessage = 4096 };

struct NodeReply {  // ret_data_info_t
  uint16_t type;
  uint32_t error;
  char* node_name;
  uint32_t* return_code;
};

// The place of the type differs between versions. A fresh message has it and the next word unset.
static const char* TypeOf(const void* message) {
  static size_t place;
  if (place == 0) {
    uint16_t* fresh = calloc(1, kLargestMessage);
    if (fresh == NULL) abort();
    slurm_msg_t_init(fresh);
    while (fresh[place] != kUnset || fresh[place + 1] != kUnset) {
      if (++place + 1 == kLargestMessage / sizeof(*fresh)) abort();
    }
    free(fresh);
  }
  return rpc_num2string(((const uint16_t*)message)[place]);
}

static void* Allocate(size_t size) {
  return slurm_xcalloc(1, size, true, false, "nodes.c", __LINE__, __func__);
}

static bool Is(const char* type, const char* name) { return strcmp(type, name) == 0; }

// It takes over `hosts`.
static void* RepliesOf(void* hosts, const void* message) {
  const char* type = TypeOf(message);
  const bool ends_job = Is(type, "REQUEST_TERMINATE_JOB") || Is(type, "REQUEST_KILL_TIMELIMIT") ||
                        Is(type, "REQUEST_KILL_PREEMPTED");
  // The first message tells the bridge that these functions have taken the place of Slurm's.
  static bool has_answered;
  if (!has_answered || ends_job || Is(type, "REQUEST_BATCH_JOB_LAUNCH") ||
      Is(type, "REQUEST_SUSPEND_INT"))
    BatchloopNoteAction();
  if (!has_answered) {
    ShortenBackfill();
    ReleaseGpusByType();
  }
  has_answered = true;
  void* replies = slurm_list_create(destroy_data_info);
  for (char* name = NULL; (name = slurm_hostlist_shift(hosts)) != NULL; free(name)) {
    struct NodeReply* reply = Allocate(sizeof(*reply));
    *reply =
        (struct NodeReply){kReturnCodeType, 0, slurm_xstrdup(name), Allocate(sizeof(uint32_t))};
    // Then slurmctld waits for no epilog.
    if (ends_job) *reply->return_code = ESLURMD_KILL_JOB_ALREADY_COMPLETE;
    slurm_list_append(replies, reply);
  }
  slurm_hostlist_destroy(hosts);
  return replies;
}

// These replace Slurm's own.
// NOLINTBEGIN(readability-identifier-naming,misc-unused-parameters)

void* start_msg_tree(void* hosts, void* message, int timeout) {
  return RepliesOf(slurm_hostlist_copy(hosts), message);
}

void* slurm_send_recv_msgs(const char* names, void* message, int timeout) {
  return RepliesOf(slurm_hostlist_create(names), message);
}

void* slurm_send_addr_recv_msgs(void* message, char* name, int timeout) {
  return RepliesOf(slurm_hostlist_create(name), message);
}

int slurm_send_only_node_msg(void* message) { return 0; }

void slurm_send_msg_maybe(void* message) {}

// NOLINTEND(readability-identifier-naming,misc-unused-parameters)
