// What differs between the versions of Slurm, and what its libraries have that its headers lack.
#pragma once

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdbool.h>
#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming)

char* slurm_job_state_string(uint32_t state);
void* copy_job_resources_node(job_resources_t* resources, uint32_t place);
char* bit_fmt_full(void* bits);
void slurm_bit_free(void** bits);
void slurm_xfree(void** memory);

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
#define GRES_PREFIX "gres/"
#else
#define GRES_PREFIX "gres:"
#endif

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 5, 0)
#define REASON_TEXT slurm_job_state_reason_string
#else
#define REASON_TEXT slurm_job_reason_string
#endif
const char* REASON_TEXT(enum job_state_reason reason);

// NOLINTEND(readability-identifier-naming)

// Slurm's records, and then its calls, have come to name a job by a struct in place of a number.
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
#define JOB_ID_OF(record) ((record).step_id.job_id)
static inline slurm_step_id_t StepOf(uint32_t id) {
  slurm_step_id_t job = SLURM_STEP_ID_INITIALIZER;
  job.job_id = id;
  return job;
}
static inline int CompleteJob(uint32_t id, uint32_t status) {
  slurm_step_id_t job = StepOf(id);
  return slurm_complete_job(&job, status);
}
#else
#define JOB_ID_OF(record) ((record).job_id)
#define CompleteJob slurm_complete_job
#endif

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
#define JOB_ARGUMENT(id) StepOf(id)
#else
#define JOB_ARGUMENT(id) (id)
#endif

// From 24.11 on, no function tells what a job has of a host. The private record begins alike in
// every version.
struct JobResources {
  void* cores;
  void* used_cores;
  uint32_t num_runs;  // of hosts with the same count of CPUs
  uint16_t* cpus_of_run;
  uint32_t* hosts_of_run;
  void* unread[3];
  uint16_t unit;
  uint64_t* megabytes_of_host;
};

static inline unsigned CpusOnHost(const job_info_t* job, uint32_t place) {
  const struct JobResources* resources = (const void*)job->job_resrcs;
  for (uint32_t run = 0; resources != NULL && run < resources->num_runs; ++run) {
    if (place < resources->hosts_of_run[run]) return resources->cpus_of_run[run];
    place -= resources->hosts_of_run[run];
  }
  return 0;
}

// 0 if Slurm does not count memory.
static inline unsigned long long MegabytesOnHost(const job_info_t* job, uint32_t place) {
  const struct JobResources* resources = (const void*)job->job_resrcs;
  return resources != NULL && resources->megabytes_of_host != NULL
             ? resources->megabytes_of_host[place]
             : 0;
}
