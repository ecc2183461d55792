// A tracee's threadpool: feeds its fold, reads its queue where no events come, and writes its jams.
#pragma once

#include "collector/diagnose/pool_jam.h"
#include "collector/tracee/rows.h"
#include "collector/tracee/tracee.h"

struct pool {
  struct pool_fold fold;
  struct pool_jam jam;
  struct episode_row jam_row;
  struct work_names names;
  bool is_late, told_untraced;
  int64_t survey_ns, worker_survey_ns;
};

void pool_init(struct tracee *tracee);
// `ongoing` if only the recording ends.
void pool_clear(struct tracee *tracee, bool ongoing);
// After the threads have been updated.
void pool_update(struct tracee *tracee, int64_t ns, int64_t reached_ns);
void pool_publish(struct tracee *tracee);
// Takes what the workers were seen to run, or NULL if they were not looked at, and adds what is queued.
void pool_survey(struct tracee *tracee, GArray *running, int64_t ns);
