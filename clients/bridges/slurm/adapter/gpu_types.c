// Lets Slurm 22.05 foresee that GPUs with a type will be free. Preloaded into slurmctld.
//
// To plan a start or a preemption, that release takes a running job away by what it has asked for,
// and not by what it holds. If it has asked for no type, the node's count of that type stays taken,
// and no job is planned on those GPUs. A real machine is spared, since slurmd tells which device
// has which type. Here there is no slurmd, so this takes away what the job holds, as Slurm itself
// does from 23.02 on (its bug 15145).

#include <link.h>
#include <slurm/slurm.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "imports.h"

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(23, 2, 0)

// NOLINTBEGIN(readability-identifier-naming)
char* find_job_record(uint32_t job) __attribute__((weak));
int gres_ctld_job_alloc(void* asked, void** held, void* of_node, int num_nodes, int node, int place,
                        uint32_t job, char* name, void* cores, bool is_new) __attribute__((weak));
int gres_ctld_job_dealloc(void* held, void* of_node, int place, uint32_t job, char* name,
                          bool is_old, bool resizes) __attribute__((weak));
// NOLINTEND(readability-identifier-naming)

// Where a job's private record has the list of what it holds, once a start has shown that.
static ptrdiff_t offset_of_held;

static int Take(void* asked, void** held, void* of_node, int num_nodes, int node, int place,
                uint32_t job, char* name, void* cores, bool is_new) {
  if (offset_of_held == 0) offset_of_held = (char*)held - find_job_record(job);
  return gres_ctld_job_alloc(asked, held, of_node, num_nodes, node, place, job, name, cores,
                             is_new);
}

static int Release(void* list, void* of_node, int place, uint32_t job, char* name, bool is_old,
                   bool resizes) {
  const char* record = find_job_record(job);
  if (record != NULL && offset_of_held != 0) list = *(void* const*)(record + offset_of_held);
  return gres_ctld_job_dealloc(list, of_node, place, job, name, is_old, resizes);
}

void ReleaseGpusByType(void) {
  for (const struct link_map* plugin = _r_debug.r_map; plugin != NULL; plugin = plugin->l_next) {
    if (strstr(plugin->l_name, "/select_") == NULL) continue;
    void** place_of_taking = PlaceOfImport(plugin, "gres_ctld_job_alloc");
    void** place_of_release = PlaceOfImport(plugin, "gres_ctld_job_dealloc");
    if (place_of_taking == NULL || place_of_release == NULL) continue;
    *place_of_taking = (void*)Take;
    *place_of_release = (void*)Release;
  }
}

#else

void ReleaseGpusByType(void) {}

#endif
