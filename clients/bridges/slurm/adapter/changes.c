// Stands in for the accounting of jobs, preloaded into slurmctld. Slurm tells it of each job that
// begins, ends, is requeued, suspended, resumed or resized. It passes their ids on to the agent,
// which then need not list all jobs. Nothing goes to slurmdbd, since no scheduling reads it back.

#include "changes.h"

#include <fcntl.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
size_t slurm_xsize(void* block);
void* find_job_record(uint32_t id) __attribute__((weak));
// NOLINTEND(readability-identifier-naming)

// The layout of a job's record is private, but one of its words is the id under which Slurm finds
// it. Returns 0 for a job that Slurm does not list.
static uint32_t IdOfRecord(void* job) {
  static size_t place;
  const uint32_t* words = job;
  if (find_job_record(words[place]) == job) return words[place];
  for (size_t i = 0; i < slurm_xsize(job) / sizeof(*words); ++i) {
    if (find_job_record(words[i]) == job) return words[place = i];
  }
  return 0;
}

static int NoteChange(void* job) {
  static int file = -1;
  if (find_job_record == NULL) return SLURM_SUCCESS;
  if (file < 0) file = open(CHANGED_JOBS, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  const uint32_t id = IdOfRecord(job);
  if (id != 0 && write(file, &id, sizeof(id)) != sizeof(id)) abort();
  return SLURM_SUCCESS;
}

// Slurm 22.05 marks a resized job as waiting for its new index in the database, and refuses any
// change to it meanwhile. The mark is the one word that has become NO_VAL64 between the end of the
// job's old size and the start of its new one.
static struct {
  const void* job;
  uint64_t words[1024];
  size_t num_words;
} last_ended;

static void RememberEnd(void* job) {
  const size_t size = slurm_xsize(job);
  last_ended.job = size <= sizeof(last_ended.words) ? job : NULL;
  last_ended.num_words = size / sizeof(*last_ended.words);
  if (last_ended.job != NULL) memcpy(last_ended.words, job, size);
}

static void ClearWaitForIndex(void* job) {
  const uint64_t waits = UINT64_MAX - 1;
  uint64_t* words = job;
  if (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 11, 0) || job != last_ended.job) return;
  for (size_t i = 0; i < last_ended.num_words; ++i) {
    if (words[i] == waits && last_ended.words[i] == 0) words[i] = 0;
  }
  last_ended.job = NULL;
}

// These replace Slurm's own.
// NOLINTBEGIN(readability-identifier-naming,misc-unused-parameters)

int jobacct_storage_g_job_start(void* database, void* job) {
  ClearWaitForIndex(job);
  return NoteChange(job);
}

int jobacct_storage_job_start_direct(void* database, void* job) { return NoteChange(job); }

int jobacct_storage_g_job_suspend(void* database, void* job) { return NoteChange(job); }

int jobacct_storage_g_job_complete(void* database, void* job) {
  RememberEnd(job);
  return NoteChange(job);
}

int jobacct_storage_g_job_heavy(void* database, void* job) { return SLURM_SUCCESS; }

int jobacct_storage_g_step_start(void* database, void* step) { return SLURM_SUCCESS; }

int jobacct_storage_g_step_complete(void* database, void* step) { return SLURM_SUCCESS; }

// NOLINTEND(readability-identifier-naming,misc-unused-parameters)
