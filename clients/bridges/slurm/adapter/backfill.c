// Ends a pass of Slurm's backfill scheduler once the rest of it can start no job. Preloaded into
// slurmctld.
//
// A pass goes through the queue, starts what it can, and plans a later start for the other jobs.
// That planning is nearly all of a busy slurmctld's work, and the plan is thrown away at the end of
// the pass: it serves only to hold back the jobs further down. So from time to time a copy of the
// process makes a trial of the rest of the pass, in which each job is only tested for a start now,
// as Slurm does with jobs below bf_min_prio_reserve. That is quick, and adds nothing to the plan.
//
// In the real pass the plan could only grow, and leave each of these jobs fewer nodes. So if the
// trial reaches the end of the queue and starts nothing, neither would the real pass, which ends
// here. Nothing is assumed from one pass to the next: each has its own order of priorities and its
// own window. What the jobs left out lose is Slurm's estimate of their start, and its reason for
// their wait, which the main scheduler gives too.
//
// Two more things outlast a pass, and decide when the next ones are due:
// - Whether it has marked a job or a node as changed. So it is ended only after it has done that.
// - Whether it has planned to use an idle node, which the next pass then marks. So it is ended only
//   after it has done that too, or if no job of the rest could be planned there. Slurm 22.05 alone
//   shows the latter, as later ones also count nodes that are partly idle.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <dlfcn.h>
#include <errno.h>
#include <slurm/slurm.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "imports.h"

// NOLINTBEGIN(readability-identifier-naming)
extern time_t last_job_update __attribute__((weak));
extern time_t last_node_update;
extern int node_record_count;
extern void* idle_node_bitmap __attribute__((weak));
void* bit_copy(void* bits);
void bit_clear_all(void* bits);
void bit_or(void* bits, void* more);
int bit_overlap_any(void* bits, void* others);
char* bitmap2node_name(void* nodes);
int select_g_job_test(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                      uintptr_t, uintptr_t, uintptr_t);
void* list_pop(void* list);
void sort_job_queue(void* queue) __attribute__((weak));
void filter_by_node_owner(void* job, void* nodes) __attribute__((weak));
// NOLINTEND(readability-identifier-naming)

pid_t BatchloopForkAlone(void);  // in the library of the clock

// Work is counted in nodes that a job is tested on. A trial costs about this much.
enum { kWorkOfTrial = 5000, kWorkOfTest = 30 };

static struct {
  void* queue;
  uint64_t work;
  uint64_t work_at_next_trial;
  void* planned_nodes;
  void* last_named;
  bool is_trial;
} pass;

// A trial writes it, in memory that it shares with slurmctld.
static bool* reached_end;

// The places in the plugin's table of imports that a trial changes.
static void** place_of_threshold;
static void** place_of_start;
static void** place_of_filter;
static void** places_of_ends[2];

static uint32_t HighestPriority(void) { return UINT32_MAX; }

static void FailTrial(void) { _exit(EXIT_FAILURE); }

// Slurm calls it with all the nodes on which it might plan the job.
static void FilterUnlessIdle(void* job, void* nodes) {
  filter_by_node_owner(job, nodes);
  if (bit_overlap_any(nodes, idle_node_bitmap)) FailTrial();
}

static bool PlansIdleNode(void) { return bit_overlap_any(pass.planned_nodes, idle_node_bitmap); }

static void BeginTrial(void) {
  if (!PlansIdleNode()) *place_of_filter = (void*)FilterUnlessIdle;
  pass.is_trial = true;
  *place_of_threshold = (void*)HighestPriority;
  *place_of_start = (void*)FailTrial;
  for (int i = 0; i < 2; ++i) {
    if (places_of_ends[i] != NULL) *places_of_ends[i] = (void*)FailTrial;
  }
}

// In the copy, it returns false at once, and the pass goes on as the trial.
static bool RestStartsNothing(void) {
  *reached_end = false;
  const pid_t trial = BatchloopForkAlone();
  if (trial == 0) BeginTrial();
  if (trial <= 0) return false;
  int status = 0;
  while (waitpid(trial, &status, 0) < 0) {
    if (errno != EINTR) return false;
  }
  return status == 0 && *reached_end;
}

static void BeginPass(void* queue) {
  pass.queue = queue;
  pass.work = 0;
  pass.work_at_next_trial = kWorkOfTrial;
  if (pass.planned_nodes == NULL) pass.planned_nodes = bit_copy(idle_node_bitmap);
  bit_clear_all(pass.planned_nodes);
  sort_job_queue(queue);
}

// The plugin names the nodes that it plans for a job, and then adds them to its own such set.
static char* NameNodes(void* nodes) { return bitmap2node_name(pass.last_named = nodes); }

static void AddNodes(void* nodes, void* more) {
  if (more == pass.last_named && pass.queue != NULL) bit_or(pass.planned_nodes, more);
  bit_or(nodes, more);
}

// The arguments differ between versions, and are passed on as they are.
static int TestJob(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,
                   uintptr_t g, uintptr_t h, uintptr_t i, uintptr_t j) {
  pass.work += kWorkOfTest + node_record_count;
  return select_g_job_test(a, b, c, d, e, f, g, h, i, j);
}

static bool IsTimeForTrial(void) {
  const time_t now = time(NULL);
  const uint64_t least_work_left =
      (uint64_t)slurm_list_count(pass.queue) * (kWorkOfTest + node_record_count);
  return !pass.is_trial && pass.work >= pass.work_at_next_trial &&
         least_work_left >= kWorkOfTrial / 4 &&
         (last_job_update == now || last_node_update == now) &&
         (place_of_filter != NULL || PlansIdleNode());
}

static void* NextJob(void* list) {
  if (list != pass.queue) return list_pop(list);
  pass.last_named = NULL;
  if (IsTimeForTrial()) {
    // Trials grow rarer, so that those which fail cost a small part of the pass.
    pass.work_at_next_trial = pass.work + kWorkOfTrial + pass.work / 4;
    if (RestStartsNothing()) return pass.queue = NULL;
  }
  void* job = list_pop(list);
  if (job == NULL) pass.queue = NULL;
  if (job == NULL && pass.is_trial) *reached_end = true;
  return job;
}

// BATCHLOOP_BACKFILL names the plugin, which slurmctld has loaded by now or will not use. Passes
// stay whole if it lacks one of the imports.
void ShortenBackfill(void) {
  const char* path = getenv("BATCHLOOP_BACKFILL");
  void* library = path != NULL ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  struct link_map* plugin = NULL;
  if (library == NULL || dlinfo(library, RTLD_DI_LINKMAP, (void*)&plugin) != 0) return;
  void** place_of_sort = PlaceOfImport(plugin, "sort_job_queue");
  void** place_of_pop = PlaceOfImport(plugin, "list_pop");
  void** place_of_test = PlaceOfImport(plugin, "select_g_job_test");
  void** place_of_naming = PlaceOfImport(plugin, "bitmap2node_name");
  void** place_of_adding = PlaceOfImport(plugin, "bit_or");
  if (SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(23, 2, 0))
    place_of_filter = PlaceOfImport(plugin, "filter_by_node_owner");
  place_of_threshold = PlaceOfImport(plugin, "acct_policy_get_prio_thresh");
  place_of_start = PlaceOfImport(plugin, "select_nodes");
  // A pass also ends a job that will miss its deadline, and holds one that has lost its QOS.
  places_of_ends[0] = PlaceOfImport(plugin, "deadline_ok");
  places_of_ends[1] = PlaceOfImport(plugin, "job_fail_qos");
  reached_end = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (place_of_sort == NULL || place_of_pop == NULL || place_of_test == NULL ||
      place_of_threshold == NULL || place_of_start == NULL || reached_end == MAP_FAILED ||
      place_of_naming == NULL || place_of_adding == NULL || &idle_node_bitmap == NULL)
    return;
  *place_of_naming = (void*)NameNodes;
  *place_of_adding = (void*)AddNodes;
  *place_of_sort = (void*)BeginPass;
  *place_of_pop = (void*)NextJob;
  *place_of_test = (void*)TestJob;
}
