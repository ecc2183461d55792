#include "collector/tracee/checkup.h"

#include <unistd.h>

#include "collector/diagnose/limits.h"
#include "collector/proc/procfs.h"
#include "collector/tracee/holdings.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/thrift.h"

// A short program is not worth a look.
#define FIRST_NS (300 * NS_PER_MS)
#define PERIOD_NS NS_PER_S
#define ALARMED_PERIOD_NS (250 * NS_PER_MS)
// Of a process whose loops have done next to nothing, only its memory is read in between.
#define IDLE_WORK_NS (200 * NS_PER_US)
#define IDLE_PERIOD_NS (10 * NS_PER_S)

enum { SUSPICION = 20 };

struct fault {
  struct limit_spell spell;
  struct episode_row row;
  char *subject;
};

struct checkup {
  int64_t due_ns, whole_ns, holdings_ns, holdings_rest_ns;
  int64_t first_loop;  // the id of the one that its faults are shown with
  int64_t work_ns;     // of its loops, at the last whole reading
  int64_t cause_ns[CAUSE_COUNT];
  bool has_read, alarmed;
  struct strain last;
  struct holdings holdings;
  int64_t first_major_faults, first_throttled_ns, oom_kills;
  struct fault faults[LIMIT_COUNT];
};

struct checkup *checkup_new(void) {
  return g_new0(struct checkup, 1);
}

void checkup_add_sample(struct checkup *checkup, const struct sample *sample) {
  checkup->cause_ns[sample->cause] += sample->facts.weight_ns;
}

static struct setting setting_of(const struct tracee *tracee) {
  return (struct setting){tracee->identity.runtime->rulebook, tracee->setup->threshold_ns, true};
}

static void read_totals(const struct tracee *tracee, struct strain *strain) {
  const int64_t *cause_ns = tracee->checkup->cause_ns;
  strain->vitals.value[VITAL_GC_NS] =
      tracee->identity.runtime->interpreter && !tracee_is_dumped(tracee) ? cause_ns[CAUSE_GC] : UNMEASURED;
  strain->paging_ns = cause_ns[CAUSE_PAGING];
  strain->dying_ns = cause_ns[CAUSE_HEAP_LIMIT];
}

static void read_heap(struct tracee *tracee, int64_t *value) {
  const struct runtime *runtime = tracee->identity.runtime;
  const struct thread *first = tracee_find_thread(tracee, tracee->pid);
  struct heap_use heap;
  if (!first || !runtime->read_heap || !runtime->read_heap(tracee->walker, first->facts.address, &heap))
    heap = (struct heap_use){UNMEASURED, UNMEASURED};
  value[VITAL_HEAP_BYTES] = heap.used_bytes;
  value[VITAL_HEAP_LIMIT_BYTES] = heap.limit_bytes;
}

static void read_whole(struct tracee *tracee, struct strain *strain, int64_t ns, bool surely) {
  struct checkup *checkup = tracee->checkup;
  int64_t *value = strain->vitals.value;
  struct cgroup_figures cgroup = cgroup_read(tracee_cgroup(tracee));
  if (!checkup->has_read) checkup->first_throttled_ns = cgroup.throttled_ns;
  checkup->oom_kills = cgroup.oom_kills;
  value[VITAL_MEMORY_LIMIT_BYTES] = cgroup.memory_limit_bytes;
  value[VITAL_THROTTLED_NS] = cgroup.throttled_ns == UNMEASURED
                                  ? UNMEASURED
                                  : cgroup.throttled_ns - MAX(checkup->first_throttled_ns, 0);
  value[VITAL_DESCRIPTORS] = procfs_count_descriptors(tracee->pid);
  value[VITAL_DESCRIPTOR_LIMIT] = procfs_descriptor_limit(tracee->pid);
  read_heap(tracee, value);
  // Unsent data that may be piling up is worth a closer look than thrift would allow.
  bool suspect = checkup->holdings.fullest_unsent_bytes && checkup->alarmed;
  if (surely || ns >= checkup->holdings_ns + checkup->holdings_rest_ns / (suspect ? SUSPICION : 1)) {
    int64_t before_ns = clock_own_cpu_ns();
    checkup->holdings = holdings_take(tracee, ns);
    // The first look reads scripts, and says nothing of what the next will cost.
    checkup->holdings_rest_ns =
        checkup->has_read ? thrift_next_ns(tracee->setup->ledger, 0, 0, before_ns) : 0;
    checkup->holdings_ns = ns;
  }
  value[VITAL_CONNECTIONS] = checkup->holdings.connections;
  value[VITAL_UNSENT_BYTES] = checkup->holdings.unsent_bytes;
  value[VITAL_TIMERS] = checkup->holdings.timers;
  strain->fullest_fd = checkup->holdings.fullest_fd;
  strain->fullest_unsent_bytes = checkup->holdings.fullest_unsent_bytes;
}

static int64_t total_work_ns(const struct tracee *tracee) {
  int64_t total_ns = 0;
  TRACEE_EACH_THREAD(tracee, thread) {
    struct loop_load load = loop_fold_load(&thread->fold, tracee->seen_ns);
    total_ns += load.busy_ns + load.outside_ns;
  }
  return total_ns;
}

static bool take_reading(struct tracee *tracee, struct strain *strain, int64_t ns, bool surely) {
  struct checkup *checkup = tracee->checkup;
  struct procfs_stat stat;
  if (!procfs_stat(tracee->pid, &stat) || !stat.resident_pages) return false;
  *strain = checkup->last;
  strain->vitals.time_ns = ns;
  if (!checkup->has_read) checkup->first_major_faults = stat.major_faults;
  strain->vitals.value[VITAL_RESIDENT_BYTES] = stat.resident_pages * getpagesize();
  strain->vitals.value[VITAL_MAJOR_FAULTS] = stat.major_faults - checkup->first_major_faults;
  read_totals(tracee, strain);
  int64_t work_ns = total_work_ns(tracee);
  if (checkup->has_read && !surely && work_ns - checkup->work_ns < IDLE_WORK_NS &&
      ns < checkup->whole_ns + IDLE_PERIOD_NS)
    return true;
  checkup->work_ns = work_ns;
  checkup->whole_ns = ns;
  read_whole(tracee, strain, ns, surely);
  // What was read of a process as it died is worth nothing.
  return procfs_stat(tracee->pid, &stat) && stat.resident_pages;
}

static void write_fault(struct tracee *tracee, struct fault *fault, const struct verdict *verdict,
                        int64_t end_ns, bool ongoing) {
  struct episode *episode = &fault->row.episode;
  episode->loop = tracee->checkup->first_loop;
  episode->duration_ns = MAX(end_ns - episode->start_ns, 0);
  episode->ongoing = ongoing;
  rows_write_episode(tracee->rows, &fault->row, verdict, NULL);
}

static void write_limit(struct tracee *tracee, enum limit limit, int64_t end_ns, bool ongoing) {
  struct fault *fault = &tracee->checkup->faults[limit];
  struct setting setting = setting_of(tracee);
  if (!fault->spell.confirmed) return;
  g_auto(scoped_verdict) verdict = limit_verdict(&fault->spell, limit, &setting, fault->subject);
  write_fault(tracee, fault, &verdict, end_ns, ongoing);
}

static void clear_fault(struct fault *fault) {
  g_free(fault->subject);
  *fault = (struct fault){0};
}

static void judge(struct tracee *tracee, enum limit limit, const struct strain *before,
                  const struct strain *now) {
  struct checkup *checkup = tracee->checkup;
  struct fault *fault = &checkup->faults[limit];
  if (!limit_spell_add(&fault->spell, limit, before, now)) {
    write_limit(tracee, limit, fault->spell.last.vitals.time_ns, false);
    clear_fault(fault);
    return;
  }
  if (fault->spell.readings == 1) {
    fault->row = episode_row_new(EPISODE_FAULT, now->vitals.time_ns);
    fault->row.episode.began_earlier = !checkup->has_read && tracee_is_dumped(tracee);
    if (limit == LIMIT_DESCRIPTORS) fault->subject = holdings_describe_descriptors(tracee->pid);
  }
  if (limit == LIMIT_UNSENT) {
    g_free(fault->subject);
    fault->subject = g_strdup(checkup->holdings.fullest_peer);
  }
  write_limit(tracee, limit, now->vitals.time_ns, true);
}

static void check(struct tracee *tracee, int64_t ns, bool surely) {
  struct checkup *checkup = tracee->checkup;
  struct strain now;
  checkup->due_ns = ns + PERIOD_NS;
  if (!take_reading(tracee, &now, ns, surely)) return;
  const struct strain *before = checkup->has_read ? &checkup->last : &now;
  TRACEE_EACH_THREAD(tracee, thread) {
    if (thread->row.id && (!checkup->first_loop || thread->tid == tracee->pid))
      checkup->first_loop = thread->row.id;
  }
  rows_write_vitals(tracee->rows, &now.vitals);
  for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
    if (limit != LIMIT_UNSENT || checkup->holdings_ns == ns) judge(tracee, limit, before, &now);
  const struct limit_spell *unsent = &checkup->faults[LIMIT_UNSENT].spell;
  checkup->alarmed = strain_is_alarming(before, &now) || (unsent->readings && !unsent->confirmed);
  if (checkup->alarmed) checkup->due_ns = ns + ALARMED_PERIOD_NS;
  checkup->last = now;
  checkup->has_read = true;
}

void checkup_update(struct tracee *tracee, int64_t ns) {
  if (ns >= tracee->checkup->due_ns && ns >= tracee_start_ns(tracee) + FIRST_NS && !tracee_is_dumped(tracee))
    check(tracee, ns, false);
}

void checkup_take_last(struct tracee *tracee) {
  if (rows_process(tracee->rows)->id)
    check(tracee, MAX(tracee->seen_ns, tracee->checkup->last.vitals.time_ns), true);
}

static void judge_death(struct tracee *tracee, int64_t ns) {
  struct checkup *checkup = tracee->checkup;
  const struct process *process = rows_process(tracee->rows);
  if (!checkup->has_read || process->exit_code != UNMEASURED) return;
  struct death death = {
      process->exit_signal,
      checkup->oom_kills != UNMEASURED && cgroup_read(tracee_cgroup(tracee)).oom_kills > checkup->oom_kills};
  struct setting setting = setting_of(tracee);
  read_totals(tracee, &checkup->last);
  g_auto(scoped_verdict) verdict = {0};
  if (!limit_verdict_on_death(&checkup->last, death, &setting, &verdict)) return;
  struct fault *fault = &checkup->faults[LIMIT_HEAP];
  if (!fault->spell.readings) fault->row = episode_row_new(EPISODE_FAULT, checkup->last.vitals.time_ns);
  write_fault(tracee, fault, &verdict, ns, false);
  clear_fault(fault);
}

void checkup_close(struct tracee *tracee, int64_t ns, bool ongoing) {
  if (!ongoing) judge_death(tracee, ns);
  for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
    write_limit(tracee, limit, ns, ongoing);
    clear_fault(&tracee->checkup->faults[limit]);
  }
  g_clear_pointer(&tracee->checkup, g_free);
}
