#include "collector/tracee/rows.h"

#include <sys/wait.h>

#include "collector/stack/stack.h"
#include "trace/each.h"

#define ONGOING_NEWS_NS NS_PER_S

// The profile has the rest of a long episode's stacks.
enum { MAX_LOOPS = 1000000, MAX_STACKS_AN_EPISODE = 100, MAX_NOTES_BYTES = 4096 };

struct rows {
  struct ledger *ledger;
  struct process process;  // which owns its strings
};

struct rows *rows_new(struct ledger *ledger, pid_t pid, enum source source, int64_t start_ns,
                      const char *command) {
  struct rows rows = {ledger,
                      {.pid = pid,
                       .command = g_strdup(command),
                       .source = source,
                       .start_ns = start_ns,
                       .end_ns = UNMEASURED,
                       .exit_code = UNMEASURED,
                       .exit_signal = UNMEASURED,
                       .pool_threads = UNMEASURED}};
  ledger->process_count++;
  return g_memdup2(&rows, sizeof rows);
}

static void update_process(struct rows *rows) {
  if (rows->process.id) trace_write_process(rows->ledger->writer, &rows->process);
}

static int64_t process_id(struct rows *rows) {
  if (!rows->process.id) trace_write_process(rows->ledger->writer, &rows->process);
  return rows->process.id;
}

void rows_close(struct rows *rows, int64_t end_ns) {
  struct process *process = &rows->process;
  rows->ledger->process_count--;
  process->end_ns = end_ns;
  update_process(rows);
  const char *texts[] = {process->command, process->runtime, process->libuv, process->note, process->name};
  for (size_t index = 0; index < G_N_ELEMENTS(texts); index++) g_free((char *)texts[index]);
  g_free(rows);
}

const struct process *rows_process(const struct rows *rows) {
  return &rows->process;
}

static void set_text(struct rows *rows, const char **field, const char *text) {
  if (!text || !text[0] || g_strcmp0(*field, text) == 0) return;
  g_free((char *)*field);
  *field = g_strdup(text);
  update_process(rows);
}

void rows_set_runtime(struct rows *rows, const char *runtime, const char *libuv) {
  set_text(rows, &rows->process.runtime, runtime);
  set_text(rows, &rows->process.libuv, libuv);
}

void rows_set_name(struct rows *rows, const char *name) {
  set_text(rows, &rows->process.name, name);
}

void rows_set_source(struct rows *rows, enum source source) {
  rows->process.source = source;
  update_process(rows);
}

void rows_set_pool_size(struct rows *rows, int32_t threads) {
  rows->process.pool_threads = threads;
  trace_write_process(rows->ledger->writer, &rows->process);
}

void rows_set_exit(struct rows *rows, int wait_status) {
  if (WIFSIGNALED(wait_status)) rows->process.exit_signal = WTERMSIG(wait_status);
  if (WIFEXITED(wait_status)) rows->process.exit_code = WEXITSTATUS(wait_status);
}

void rows_note(struct rows *rows, const char *note) {
  const char *notes = rows->process.note;
  if (notes && (strstr(notes, note) || strlen(notes) > MAX_NOTES_BYTES)) return;
  g_autofree char *joined = notes ? g_strjoin(" ", notes, note, NULL) : g_strdup(note);
  set_text(rows, &rows->process.note, joined);
}

bool rows_have_room_for_loop(const struct rows *rows) {
  return rows->ledger->loop_count < MAX_LOOPS;
}

void rows_count_lost(struct rows *rows, int64_t events) {
  rows->ledger->recording.lost_events += events;
}

void rows_count_cost(struct rows *rows, int64_t cost_ns) {
  rows->ledger->recording.target_cost_ns += cost_ns;
}

void rows_write_loop(struct rows *rows, struct loop *loop) {
  rows->ledger->loop_count += !loop->id;
  loop->process = process_id(rows);
  trace_write_loop(rows->ledger->writer, loop);
}

void rows_write_tick(struct rows *rows, int64_t loop, const struct tick *tick) {
  trace_write_tick(rows->ledger->writer, loop, tick);
}

void rows_write_open_tick(struct rows *rows, int64_t loop, const struct tick *tick, int64_t lag_ns) {
  trace_write_open_tick(rows->ledger->writer, loop, tick, lag_ns);
}

void rows_write_work(struct rows *rows, struct work *work) {
  work->process = process_id(rows);
  trace_write_work(rows->ledger->writer, work);
}

void rows_write_pool_depth(struct rows *rows, const struct pool_depth *depth) {
  trace_write_pool_depth(rows->ledger->writer, process_id(rows), depth);
}

void rows_write_stretch(struct rows *rows, struct stretch *stretch) {
  stretch->process = process_id(rows);
  trace_write_stretch(rows->ledger->writer, stretch);
}

void rows_write_annotation(struct rows *rows, struct annotation annotation) {
  annotation.process = process_id(rows);
  trace_write_annotation(rows->ledger->writer, &annotation);
}

void rows_write_vitals(struct rows *rows, const struct vitals *vitals) {
  trace_write_vitals(rows->ledger->writer, process_id(rows), vitals);
}

void rows_write_handles(struct rows *rows, int64_t loop, int64_t ns, const GArray *handles) {
  trace_write_handles(rows->ledger->writer, loop, ns, (const struct handle *)handles->data, handles->len);
}

int64_t rows_write_frame(struct rows *rows, const struct frame *frame) {
  return frame ? trace_write_frame(rows->ledger->writer, frame) : 0;
}

static int64_t write_request(struct rows *rows, const struct request *request) {
  return request->route ? trace_write_request(rows->ledger->writer, request) : 0;
}

static int64_t write_stack(struct rows *rows, const struct sample *sample) {
  struct frame frames[STACK_MAX_FRAMES];
  size_t count = sample ? MIN(sample->frame_count, STACK_MAX_FRAMES) : 0;
  for (size_t index = 0; index < count; index++) frames[index] = sample->frames[index]->frame;
  return sample ? trace_write_stack(rows->ledger->writer, frames, count) : 0;
}

// A profile has a great many samples, and they take little room only if most have a stack that is already
// known. So it keeps the user's frames, lines for the application's alone, and of the runtime only the
// operation that they called.
static size_t simplify(const struct sample *sample, struct frame frames[STACK_MAX_FRAMES + 1]) {
  size_t count = 0;
  const char *leaf = sample->rule && sample->rule->label ? sample->rule->label
                     : sample->operation                 ? sample->operation->operation
                                                         : NULL;
  if (leaf) frames[count++] = (struct frame){.kind = FRAME_NATIVE, .function = leaf};
  for (size_t index = 0; index < MIN(sample->frame_count, STACK_MAX_FRAMES); index++) {
    if (!known_frame_is_users(sample->frames[index])) continue;
    struct frame *frame = &frames[count++];
    *frame = sample->frames[index]->frame;
    if (!frame->application) frame->line = frame->function_line;
    if (!frame->application || !frame->minified) frame->column = frame->minified ? frame->function_column : 0;
  }
  // With nothing else to go by, the innermost name says where in the runtime it was.
  for (size_t index = 0; !count && index < sample->stacked; index++)
    if (sample->frames[index]->frame.function)
      frames[count++] =
          (struct frame){.kind = FRAME_NATIVE, .function = sample->frames[index]->frame.function};
  if (!count && sample->facts.call.name)
    frames[count++] = (struct frame){.kind = FRAME_NATIVE, .function = sample->facts.call.name};
  return MIN(count, STACK_MAX_FRAMES);
}

void rows_write_profile_sample(struct rows *rows, int64_t loop, const struct sample *sample,
                               int64_t weight_ns) {
  struct frame frames[STACK_MAX_FRAMES + 1];
  size_t count = simplify(sample, frames);
  const struct sample_facts *facts = &sample->facts;
  trace_write_profile_sample(
      rows->ledger->writer, loop,
      &(struct profile_sample){facts->time_ns, weight_ns,
                               count ? trace_write_stack(rows->ledger->writer, frames, count) : 0,
                               write_request(rows, &facts->request), facts->phase, sample->cause});
}

struct episode_row episode_row_new(enum episode_kind kind, int64_t start_ns) {
  return (struct episode_row){.episode = {.kind = kind,
                                          .start_ns = start_ns,
                                          .phase = PHASE_UNKNOWN,
                                          .running_ns = UNMEASURED,
                                          .asleep_ns = UNMEASURED,
                                          .runnable_ns = UNMEASURED,
                                          .waiting = UNMEASURED}};
}

static int most_first(const void *left, const void *right) {
  int64_t first = ((const struct evidence_group *)left)->weight_ns,
          second = ((const struct evidence_group *)right)->weight_ns;
  return (first < second) - (first > second);
}

static GArray *write_stacks(struct rows *rows, const struct evidence *evidence) {
  GArray *written = g_array_new(FALSE, FALSE, sizeof(struct sample_group));
  if (!evidence || !evidence->groups) return written;
  g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(struct evidence_group));
  g_array_append_vals(groups, evidence->groups->data, evidence->groups->len);
  g_array_sort(groups, most_first);
  g_array_set_size(groups, MIN(groups->len, MAX_STACKS_AN_EPISODE));
  EACH (struct evidence_group, group, groups) {
    struct sample_group row = {write_stack(rows, group->sample), group->sample->facts.state, group->count};
    if (row.stack) g_array_append_val(written, row);
  }
  return written;
}

static void split_time(const struct evidence *evidence, struct episode *episode) {
  double duration = (double)episode->duration_ns;
  if (!evidence_accounted_ns(evidence)) return;
  episode->running_ns = (int64_t)(duration * evidence_state_share(evidence, THREAD_RUNNING));
  episode->runnable_ns = (int64_t)(duration * evidence_state_share(evidence, THREAD_RUNNABLE));
  episode->asleep_ns = (int64_t)(duration * (evidence_state_share(evidence, THREAD_ASLEEP) +
                                             evidence_state_share(evidence, THREAD_STOPPED)));
}

static void write_parts(struct rows *rows, const struct episode *episode, const struct verdict *verdict) {
  struct part parts[VERDICT_MAX_PARTS];
  for (size_t index = 0; index < verdict->part_count; index++) {
    const struct verdict_part *part = &verdict->parts[index];
    parts[index] = (struct part){cause_name(part->cause), part->detail, part->package,
                                 rows_write_frame(rows, part->culprit),
                                 (int64_t)(part->share * (double)episode->duration_ns)};
  }
  trace_write_parts(rows->ledger->writer, episode->id, parts, verdict->part_count);
}

static void tell(struct rows *rows, struct episode_row *row) {
  const struct episode *episode = &row->episode;
  if (episode->kind != EPISODE_STALL && episode->kind != EPISODE_FAULT) return;
  if (episode->ongoing && (row->told || episode->duration_ns < ONGOING_NEWS_NS)) return;
  row->told = true;
  g_array_append_vals(rows->ledger->news, &(struct episode_news){episode->id, !episode->ongoing}, 1);
}

void rows_write_episode(struct rows *rows, struct episode_row *row, const struct verdict *verdict,
                        const struct evidence *evidence) {
  struct episode episode = row->episode;
  episode.process = process_id(rows);
  episode.cause = cause_name(verdict->cause);
  episode.detail = verdict->detail;
  episode.advice = verdict->advice;
  episode.package = verdict->package;
  episode.trigger = verdict->trigger;
  episode.task = verdict->task;
  episode.request = write_request(rows, &verdict->request);
  episode.culprit = rows_write_frame(rows, verdict->culprit);
  episode.stack = write_stack(rows, verdict->typical);
  episode.samples = evidence ? evidence->samples : 0;
  if (evidence) split_time(evidence, &episode);
  g_autoptr(GArray) groups = write_stacks(rows, evidence);
  trace_write_episode(rows->ledger->writer, &episode, (const struct sample_group *)groups->data, groups->len);
  row->episode.id = episode.id;
  write_parts(rows, &episode, verdict);
  tell(rows, row);
}

void rows_write_instant(struct rows *rows, int64_t loop, const struct sample *sample, bool waits) {
  struct episode episode = episode_row_new(EPISODE_INSTANT, sample->facts.time_ns).episode;
  episode.process = process_id(rows);
  episode.loop = loop;
  episode.phase = waits ? PHASE_WAIT : sample->facts.phase;
  episode.stack = write_stack(rows, sample);
  episode.samples = 1;
  if (!waits) {
    episode.culprit = rows_write_frame(rows, sample->culprit ? &sample->culprit->frame : NULL);
    episode.request = write_request(rows, &sample->facts.request);
    episode.trigger = sample->facts.trigger;
    episode.task = sample->facts.task;
  }
  trace_write_episode(rows->ledger->writer, &episode, NULL, 0);
}
