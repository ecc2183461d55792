#include "collector/diagnose/limits.h"

#include <signal.h>

#include "collector/diagnose/wording.h"

// libuv keeps a descriptor in reserve, and gives it up for a moment to turn connections away.
#define SPARE_DESCRIPTORS 2
// A heap is collected before garbage fills half of its spare room, so one this full is nearly all alive.
#define FULL_HEAP 0.9
#define TIGHT_HEAP 0.75
#define THRASHING_SHARE 0.3
#define ALARMING_HEAP 0.5
#define PAGING_SHARE 0.05
#define SHORTEST_FAULT_NS (10 * NS_PER_US)
#define LEAST_UNSENT_BYTES (INT64_C(4) << 20)

static int64_t value(const struct strain *strain, enum vital vital) {
  return strain->vitals.value[vital];
}

static double heap_share(const struct strain *strain) {
  int64_t limit = value(strain, VITAL_HEAP_LIMIT_BYTES);
  return limit > 0 ? (double)value(strain, VITAL_HEAP_BYTES) / (double)limit : 0;
}

static double share_of_time(int64_t ns, const struct strain *before, const struct strain *now) {
  return (double)ns / (double)MAX(now->vitals.time_ns - before->vitals.time_ns, 1);
}

static int64_t growth(const struct strain *before, const struct strain *now, enum vital vital) {
  return value(now, vital) - value(before, vital);
}

static bool lacks_descriptors(const struct limit_spell *spell, const struct strain *before,
                              const struct strain *now) {
  (void)spell, (void)before;
  return value(now, VITAL_DESCRIPTOR_LIMIT) > 0 &&
         value(now, VITAL_DESCRIPTORS) >= value(now, VITAL_DESCRIPTOR_LIMIT) - SPARE_DESCRIPTORS;
}

static bool lacks_heap(const struct limit_spell *spell, const struct strain *before,
                       const struct strain *now) {
  return heap_share(now) >= FULL_HEAP || (heap_share(now) >= TIGHT_HEAP &&
                                          (spell->readings || share_of_time(growth(before, now, VITAL_GC_NS),
                                                                            before, now) >= THRASHING_SHARE));
}

// A fast disk's faults are mostly too short to be caught asleep. Once a loop is seen in any, they count by
// number.
static double paging_share(const struct strain *before, const struct strain *now) {
  int64_t sampled_ns = now->paging_ns - before->paging_ns;
  int64_t least_ns = now->paging_ns ? growth(before, now, VITAL_MAJOR_FAULTS) * SHORTEST_FAULT_NS : 0;
  return share_of_time(MAX(sampled_ns, least_ns), before, now);
}

static bool pages(const struct limit_spell *spell, const struct strain *before, const struct strain *now) {
  (void)spell;
  return growth(before, now, VITAL_MAJOR_FAULTS) > 0 && paging_share(before, now) >= PAGING_SHARE;
}

static bool unsent_grows(const struct strain *before, const struct strain *now) {
  return now->fullest_unsent_bytes > before->fullest_unsent_bytes &&
         (!before->fullest_unsent_bytes || now->fullest_fd == before->fullest_fd);
}

// One large reply is queued at once and then drains. A backlog keeps growing.
static bool piles_up(const struct limit_spell *spell, const struct strain *before, const struct strain *now) {
  return now->fullest_unsent_bytes >= LEAST_UNSENT_BYTES && (spell->confirmed || unsent_grows(before, now));
}

static char *bytes_text(int64_t bytes) {
  return g_strdup_printf("%.0f MB", (double)bytes / 1e6);
}

static char *describe_descriptors(const struct limit_spell *spell) {
  return g_strdup_printf("%" G_GINT64_FORMAT " descriptors are open, and the limit is %" G_GINT64_FORMAT,
                         value(&spell->last, VITAL_DESCRIPTORS), value(&spell->last, VITAL_DESCRIPTOR_LIMIT));
}

static char *describe_heap(const struct limit_spell *spell) {
  g_autofree char *used = bytes_text(value(&spell->last, VITAL_HEAP_BYTES)),
                  *limit = bytes_text(value(&spell->last, VITAL_HEAP_LIMIT_BYTES));
  char *detail = g_strdup_printf("its heap held %s, of a limit of %s", used, limit);
  int percent = (int)(100 * share_of_time(growth(&spell->first, &spell->last, VITAL_GC_NS), &spell->first,
                                          &spell->last));
  if (percent > 0)
    wording_append(&detail, "; ",
                   g_strdup_printf("garbage collection took about %d%% of the time", MIN(percent, 100)));
  return detail;
}

static char *describe_paging(const struct limit_spell *spell) {
  int percent = (int)(100 * paging_share(&spell->first, &spell->last));
  return g_strdup_printf("%" G_GINT64_FORMAT " major page faults, which took about %d%% of the time",
                         growth(&spell->first, &spell->last, VITAL_MAJOR_FAULTS), MIN(percent, 100));
}

static char *describe_unsent(const struct limit_spell *spell) {
  g_autofree char *bytes = bytes_text(spell->last.fullest_unsent_bytes);
  return g_strdup_printf("%s piled up, written faster than the peer reads", bytes);
}

static const struct {
  enum cause cause;
  int least_readings;
  int64_t least_ns;
  bool (*shows)(const struct limit_spell *spell, const struct strain *before, const struct strain *now);
  char *(*describe)(const struct limit_spell *spell);
} limits[LIMIT_COUNT] = {
    [LIMIT_DESCRIPTORS] = {CAUSE_DESCRIPTOR_LIMIT, 1, 0, lacks_descriptors, describe_descriptors},
    [LIMIT_HEAP] = {CAUSE_HEAP_LIMIT, 2, 0, lacks_heap, describe_heap},
    [LIMIT_PAGING] = {CAUSE_PAGING, 2, NS_PER_S, pages, describe_paging},
    [LIMIT_UNSENT] = {CAUSE_WRITE_BACKLOG, 4, NS_PER_S, piles_up, describe_unsent},
};

bool limit_spell_add(struct limit_spell *spell, enum limit limit, const struct strain *before,
                     const struct strain *now) {
  if (!limits[limit].shows(spell, before, now)) return false;
  if (!spell->readings++) spell->first = *before;
  spell->last = *now;
  spell->confirmed = spell->readings >= limits[limit].least_readings &&
                     now->vitals.time_ns - spell->first.vitals.time_ns >= limits[limit].least_ns;
  return true;
}

static struct verdict verdict_of(enum cause cause, char *detail, const struct setting *setting) {
  struct circumstances circumstances = {.cause = cause, .phase = PHASE_UNKNOWN, .on_main_thread = true};
  return (struct verdict){.cause = cause,
                          .phase = PHASE_UNKNOWN,
                          .detail = detail,
                          .advice = wording_advice(setting->rulebook, &circumstances, false)};
}

struct verdict limit_verdict(const struct limit_spell *spell, enum limit limit, const struct setting *setting,
                             const char *subject) {
  char *detail = limits[limit].describe(spell);
  wording_append(&detail, ": ", g_strdup(subject));
  return verdict_of(limits[limit].cause, detail, setting);
}

bool strain_is_alarming(const struct strain *before, const struct strain *now) {
  double heap = heap_share(now), rise = heap - heap_share(before);
  return heap >= TIGHT_HEAP || (heap_share(before) > 0 && heap + 2 * rise >= ALARMING_HEAP && rise > 0.01) ||
         (now->fullest_unsent_bytes >= LEAST_UNSENT_BYTES / 4 && unsent_grows(before, now));
}

bool limit_verdict_on_death(const struct strain *last, struct death death, const struct setting *setting,
                            struct verdict *verdict) {
  if (last->dying_ns > 0 || (death.signal == SIGABRT && heap_share(last) >= TIGHT_HEAP)) {
    char *detail = g_strdup("it ran out of heap and aborted");
    if (value(last, VITAL_HEAP_LIMIT_BYTES) > 0)
      wording_append(&detail, ", at its limit of ", bytes_text(value(last, VITAL_HEAP_LIMIT_BYTES)));
    *verdict = verdict_of(CAUSE_HEAP_LIMIT, detail, setting);
    return true;
  }
  if (!death.oom_killed || (death.signal != SIGKILL && death.signal != UNMEASURED)) return false;
  *verdict = (struct verdict){
      .cause = CAUSE_HEAP_LIMIT,
      .phase = PHASE_UNKNOWN,
      .detail = g_strdup("it ended as the kernel killed a process of its cgroup for lack of memory"),
      .advice = g_strdup("Find what keeps growing, or if it needs this much, raise the memory limit of its "
                         "container or cgroup.")};
  if (value(last, VITAL_MEMORY_LIMIT_BYTES) > 0)
    wording_append(&verdict->detail, ", at its limit of ", bytes_text(value(last, VITAL_MEMORY_LIMIT_BYTES)));
  return true;
}
