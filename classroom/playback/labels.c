#include "classroom/playback/labels.h"

#include "viewer/text.h"

enum { LONGEST_NAME = 24 };

// Cut before the labels are compared, and never after.
static char *short_name(const char *name) {
  g_autofree char *safe = text_safe(name);
  if (text_width(safe) <= LONGEST_NAME) return g_steal_pointer(&safe);
  g_autofree char *start = g_utf8_substring(safe, 0, MIN(g_utf8_strlen(safe, -1), LONGEST_NAME));
  while (text_width(start) > LONGEST_NAME - 1) *g_utf8_prev_char(start + strlen(start)) = '\0';
  return g_strconcat(start, "…", NULL);
}

static void name_step(struct playback *playback, size_t index, const char *mark) {
  const struct step *step = playback_step(playback, index);
  struct step_notes *notes = &playback->notes[index];
  const char *name = step->queue >= QUEUE_EXIT ? queue_name(step->queue) : step->name;
  g_autofree char *brief = short_name(name);
  g_free(notes->title);
  g_free(notes->label);
  notes->title = g_strconcat(name, mark, NULL);
  if (step->delay_ms != UNMEASURED)
    notes->label = g_strdup_printf("%s%s (%d ms)", brief, mark, (int)step->delay_ms);
  else if (step->detail)
    notes->label = g_strdup_printf("%s%s (%s)", brief, mark, step->detail);
  else
    notes->label = g_strconcat(brief, mark, NULL);
}

// With housekeeping hidden, a step is seen waiting from when the first of the hidden steps before it was.
static struct range waiting_time(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  int64_t until_ns = step->start_ns != UNMEASURED ? step->start_ns : step->cleared_ns;
  bool follows_hidden = !step->housekeeping && index < playback->count;
  while (follows_hidden && playback->notes[index].cause < index &&
         playback_step(playback, playback->notes[index].cause)->housekeeping)
    index = playback->notes[index].cause;
  return (struct range){playback_step(playback, index)->queued_ns,
                        until_ns == UNMEASURED ? INT64_MAX : until_ns};
}

struct namesake {
  size_t index;
  int64_t queued_ns, line, handle;
  struct range waiting;
  guint number;  // shared by the callbacks of one descriptor
};

static int by_queueing(const void *a, const void *b) {
  int64_t first = ((const struct namesake *)a)->queued_ns, second = ((const struct namesake *)b)->queued_ns;
  return (first > second) - (first < second);
}

// By the lines that scheduled them where those differ, or else by the order in which they were queued.
static void tell_apart(struct playback *playback, GArray *group) {
  g_array_sort(group, by_queueing);
  struct namesake *all = (struct namesake *)(void *)group->data;
  bool together = false, same_line = false;
  for (guint i = 0, count = 0; i < group->len; i++) {
    for (guint n = 0; n < i; n++) {
      bool overlap =
          all[i].waiting.from_ns < all[n].waiting.to_ns && all[n].waiting.from_ns < all[i].waiting.to_ns;
      together |= overlap;
      if (all[i].handle != UNMEASURED && all[i].handle == all[n].handle)
        all[i].number = overlap ? 0 : all[n].number;
      same_line |= all[i].line == all[n].line || !all[i].line || !all[n].line;
    }
    if (!all[i].number) all[i].number = ++count;
  }
  for (guint i = 0; together && i < group->len; i++) {
    g_autofree char *mark =
        same_line ? g_strdup_printf(" #%u", all[i].number) : g_strdup_printf(", line %d", (int)all[i].line);
    name_step(playback, all[i].index, mark);
  }
}

void labels_assign(struct playback *playback) {
  g_autoptr(GHashTable) groups =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
  for (size_t i = 0; i < playback->steps->list->len; i++) {
    const struct step *step = playback_step(playback, i);
    name_step(playback, i, "");
    if (step->queue >= QUEUE_WAITING_COUNT) continue;
    GArray *group = g_hash_table_lookup(groups, playback->notes[i].label);
    if (!group)
      g_hash_table_insert(groups, g_strdup(playback->notes[i].label),
                          group = g_array_new(false, false, sizeof(struct namesake)));
    struct namesake namesake = {i, step->queued_ns, step->site.line, step->handle, waiting_time(playback, i),
                                0};
    g_array_append_val(group, namesake);
  }
  GHashTableIter each;
  g_hash_table_iter_init(&each, groups);
  for (void *group; g_hash_table_iter_next(&each, NULL, &group);) tell_apart(playback, group);
}
