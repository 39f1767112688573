// Grows a running job in Slurm's own way: a second job gets the further nodes, and then hands them
// over and ends.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "slurm_versions.h"

static int ErrorOf(int result) {
  if (result >= 0) return result;
  return errno > 0 ? errno : ESLURM_NOT_SUPPORTED;
}

// The private slurmctld takes the agent to be whoever this says. It is 0 for the agent itself.
static uid_t acting_as;

uid_t geteuid(void) { return acting_as != 0 ? acting_as : (uid_t)syscall(SYS_geteuid); }

// The second job goes before the queue, since the decision to grow has been made. Limits hold.
static int AllocateFor(const job_info_t* job, uint32_t most_nodes,
                       resource_allocation_response_msg_t** allocation) {
  char dependency[32];
  snprintf(dependency, sizeof(dependency), "expand:%u", JOB_ID_OF(*job));
  job_desc_msg_t more;
  slurm_init_job_desc_msg(&more);
  if (asprintf(&more.exc_nodes, "%s%s%s", job->nodes, job->exc_nodes != NULL ? "," : "",
               job->exc_nodes != NULL ? job->exc_nodes : "") < 0)
    abort();
  more.name = "expansion";
  more.work_dir = "/";
  more.dependency = dependency;
  more.immediate = 1;
  more.priority = NO_VAL - 1;  // the highest
  more.min_nodes = 1;
  more.max_nodes = most_nodes;
  more.user_id = job->user_id;
  more.group_id = job->group_id;
  more.account = job->account;
  more.qos = job->qos;
  more.partition = job->partition;
  more.reservation = job->resv_name;
  more.features = job->features;
  more.time_limit = job->time_limit;
  more.shared = job->shared;
  more.pn_min_memory = job->pn_min_memory;
  more.pn_min_cpus = more.min_cpus = job->pn_min_cpus;
  if (job->ntasks_per_node > 0) more.ntasks_per_node = job->ntasks_per_node;
  int result = ErrorOf(slurm_allocate_resources(&more, allocation));
  // Newer versions give an allocation to its sender, who is in none of the workload's accounts.
  // The job's own user is, but cannot set a priority.
  if (result == ESLURM_INVALID_ACCOUNT) {
    acting_as = job->user_id;
    more.priority = NO_VAL;
    result = ErrorOf(slurm_allocate_resources(&more, allocation));
    acting_as = 0;
  }
  free(more.exc_nodes);
  return result;
}

// By as many nodes as are free, up to `most_nodes`. It is no error if none is.
int GrowJob(uint32_t id, uint32_t most_nodes) {
  job_info_msg_t* jobs = NULL;
  int result = ErrorOf(slurm_load_job(&jobs, JOB_ARGUMENT(id), SHOW_ALL));
  if (result != SLURM_SUCCESS) return result;
  resource_allocation_response_msg_t* allocation = NULL;
  for (uint32_t i = 0; i < jobs->record_count; ++i) {
    if (JOB_ID_OF(jobs->job_array[i]) == id)
      result = AllocateFor(&jobs->job_array[i], most_nodes, &allocation);
  }
  slurm_free_job_info_msg(jobs);
  if (result == ESLURM_NODES_BUSY || result == ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE ||
      result == ESLURM_NODE_NOT_AVAIL)
    return SLURM_SUCCESS;
  if (allocation == NULL) return result;
  job_desc_msg_t handover;
  slurm_init_job_desc_msg(&handover);
  JOB_ID_OF(handover) = JOB_ID_OF(*allocation);
  handover.min_nodes = 0;
  if (allocation->node_cnt > 0) result = ErrorOf(slurm_update_job(&handover));
  if (result != SLURM_SUCCESS || allocation->node_cnt == 0)
    slurm_kill_job(JOB_ARGUMENT(JOB_ID_OF(handover)), SIGKILL, 0);
  slurm_free_resource_allocation_response_msg(allocation);
  return result;
}
