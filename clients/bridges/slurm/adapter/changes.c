// Stands in for the accounting of jobs, preloaded into slurmctld. Slurm tells it of each job that
// begins, ends, is requeued, suspended, resumed or resized. It passes their ids on to the agent,
// which then need not list all jobs. No scheduling reads the jobs' records back, so slurmdbd gets
// them only if BATCHLOOP_KEEPS_RECORDS is set.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include "changes.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
size_t slurm_xsize(void* block);
void* find_job_record(uint32_t id);
// NOLINTEND(readability-identifier-naming)

void BatchloopNoteAction(void);  // in the library of the clock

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
  if (file < 0) file = open(CHANGED_JOBS, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  const uint32_t id = IdOfRecord(job);
  if (id != 0 && write(file, &id, sizeof(id)) != sizeof(id)) abort();
  return SLURM_SUCCESS;
}

// To the accounting, a resize is the end of a job and at once a new start. An expansion has two
// jobs between those.
static struct Ended {
  uint32_t id;
  uint64_t words[512];  // the beginning of its record
  size_t num_words;
} last_ended[2];

static void RememberEnd(void* job) {
  static size_t count;
  struct Ended* ended = &last_ended[count++ % 2];
  const size_t size = slurm_xsize(job);
  ended->id = IdOfRecord(job);
  ended->num_words = (size < sizeof(ended->words) ? size : sizeof(ended->words)) / sizeof(uint64_t);
  memcpy(ended->words, job, ended->num_words * sizeof(uint64_t));
}

// Slurm 22.05 marks a resized job as waiting for its new index in the database, and refuses any
// change to it meanwhile. The mark is the one word of the record that has gone from 0 to NO_VAL64.
static void ClearWaitForIndex(const struct Ended* before, uint64_t* words) {
  for (size_t i = 0; i < before->num_words; ++i) {
    if (words[i] == UINT64_MAX - 1 && before->words[i] == 0) words[i] = 0;
  }
}

static void NoteResize(void* job) {
  for (struct Ended* ended = last_ended; ended != last_ended + 2; ++ended) {
    if (ended->id == 0 || ended->id != IdOfRecord(job)) continue;
    ClearWaitForIndex(ended, job);
    ended->id = 0;
  }
}

static void RecordIfWanted(const char* function, void* database, void* job) {
  if (getenv("BATCHLOOP_KEEPS_RECORDS") == NULL) return;
  int (*record)(void*, void*) = (int (*)(void*, void*))dlsym(RTLD_NEXT, function);
  if (record != NULL) record(database, job);
}

// These replace Slurm's own.
// NOLINTBEGIN(readability-identifier-naming,misc-unused-parameters)

int jobacct_storage_g_job_start(void* database, void* job) {
  RecordIfWanted(__func__, database, job);
  if (SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(24, 11, 0)) NoteResize(job);
  return NoteChange(job);
}

int jobacct_storage_job_start_direct(void* database, void* job) {
  RecordIfWanted(__func__, database, job);
  return NoteChange(job);
}

int jobacct_storage_g_job_suspend(void* database, void* job) {
  RecordIfWanted(__func__, database, job);
  return NoteChange(job);
}

int jobacct_storage_g_job_complete(void* database, void* job) {
  RecordIfWanted(__func__, database, job);
  RememberEnd(job);
  // No node hears of the end of a job that waits, or of every resize.
  BatchloopNoteAction();
  return NoteChange(job);
}

int jobacct_storage_g_job_heavy(void* database, void* job) {
  RecordIfWanted(__func__, database, job);
  return SLURM_SUCCESS;
}

int jobacct_storage_g_step_start(void* database, void* step) { return SLURM_SUCCESS; }

int jobacct_storage_g_step_complete(void* database, void* step) { return SLURM_SUCCESS; }

// NOLINTEND(readability-identifier-naming,misc-unused-parameters)
