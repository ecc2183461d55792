#include "viewer/wording.h"

#include <string.h>

#include "trace/each.h"
#include "viewer/folding.h"
#include "viewer/text.h"

static bool has(const char *text) {
  return text && *text;
}

// A C++ template's arguments can fill several lines, and say little.
static char *shorten_native(const char *name) {
  enum { LONGEST_WHOLE_NAME = 80 };
  if (strlen(name) <= LONGEST_WHOLE_NAME || strstr(name, "operator")) return text_safe(name);
  GString *text = g_string_new(NULL);
  int depth = 0;
  for (const char *at = name; *at; at++) {
    if (*at == '<' && depth++ == 0) g_string_append(text, "<...");
    if (*at == '>' && depth > 0) depth--;
    if (depth == 0) g_string_append_c(text, *at);
  }
  return text_finish(text);
}

char *wording_function(const struct frame *frame) {
  if (frame->kind == FRAME_UNREADABLE) return g_strdup("(unreadable)");
  if (has(frame->function))
    return (frame->kind == FRAME_NATIVE ? shorten_native : text_safe)(frame->function);
  return g_strdup(frame->kind == FRAME_NATIVE ? "(unknown)" : "(anonymous)");
}

// A name such as "node:internal/timers" is no path, and would be lost without its first part.
static const char *without_folder(const char *file) {
  const char *slash = strrchr(file, '/'), *colon = strchr(file, ':');
  return !slash || (colon && colon < strchr(file, '/') && colon[1] != '/') ? file : slash + 1;
}

char *wording_source(const struct frame *frame, bool brief) {
  if (frame->kind == FRAME_UNREADABLE || !has(frame->file)) return g_strdup("");
  GString *text = g_string_new(brief ? without_folder(frame->file) : frame->file);
  if (frame->line > 0) g_string_append_printf(text, ":%d", frame->line);
  if (frame->line > 0 && frame->minified && frame->column > 0)
    g_string_append_printf(text, ":%d", frame->column);
  return text_finish(text);
}

char *wording_frame(const struct frame *frame, bool brief) {
  g_autofree char *function = wording_function(frame), *source = wording_source(frame, brief);
  return g_strconcat(function, *source ? "  " : "", source, NULL);
}

char *wording_request(const struct request *request) {
  if (!request) return NULL;
  return text_printf("%s%s%s", has(request->method) ? request->method : "",
                     has(request->method) && has(request->route) ? " " : "",
                     has(request->route) ? request->route : "");
}

char *wording_process(const struct process *process) {
  return has(process->name) ? text_printf("%s (pid %d)", process->name, process->pid)
                            : text_printf("pid %d", process->pid);
}

char *wording_loop(struct trace *trace, int64_t process_id, int64_t loop_id) {
  const struct process *process = trace_process(trace, process_id);
  const struct loop_status *status = loop_id ? trace_loop(trace, loop_id) : NULL;
  g_autofree char *owner = process ? wording_process(process) : NULL;
  GString *text = g_string_new(owner);
  if (owner) g_string_append_c(text, ' ');
  g_string_append(text, !loop_id ? "pool" : status && status->loop.name ? status->loop.name : "loop");
  if (status && process && status->loop.tid != process->pid)
    g_string_append_printf(text, " (thread %d)", status->loop.tid);
  return text_finish(text);
}

char *wording_place(struct trace *trace, const struct episode *episode) {
  const struct process *process = trace_process(trace, episode->process);
  bool of_process =
      process && !episode->loop && g_strcmp0(episode->cause, cause_name(CAUSE_POOL_SATURATED)) != 0;
  return of_process ? wording_process(process) : wording_loop(trace, episode->process, episode->loop);
}

// uvloop runs them from an idle handle, and "idle" would read as doing nothing.
bool phase_runs_tasks(const struct process *process, enum phase phase) {
  return phase == PHASE_IDLE && process && process->runtime &&
         g_ascii_strncasecmp(process->runtime, "python", strlen("python")) == 0;
}

const char *wording_phase(const struct process *process, enum phase phase) {
  return phase_runs_tasks(process, phase) ? "tasks" : phase_name(phase);
}

char *wording_during(const struct process *process, enum phase phase) {
  if (phase_runs_tasks(process, phase)) return g_strdup(" while running tasks");
  if (phase < PHASE_COUNT) return g_strdup_printf(" in the %s phase", phase_name(phase));
  return g_strdup(phase == PHASE_OUTSIDE ? " outside the loop" : "");
}

const char *wording_kind(enum episode_kind kind) {
  switch (kind) {
  case EPISODE_STALL:
    return "stall";
  case EPISODE_FAULT:
    return "spell";
  case EPISODE_STARTUP:
    return "startup";
  case EPISODE_OUTSIDE:
    return "time outside the loop";
  case EPISODE_PARKED:
    return "wait for a job";
  case EPISODE_INSTANT:
    break;
  }
  return "instant";
}

char *wording_count(enum episode_kind kind, int64_t count) {
  return g_strdup(format_counted(count, wording_kind(kind)).text);
}

const char *wording_cause(const char *cause) {
  static const char *const meanings[CAUSE_COUNT] = {
      [CAUSE_CPU] = "computing",
      [CAUSE_JSON] = "parsing or writing JSON",
      [CAUSE_REGEX] = "matching regular expressions",
      [CAUSE_CRYPTO] = "cryptography",
      [CAUSE_ZLIB] = "compression",
      [CAUSE_GC] = "garbage collection",
      [CAUSE_MODULE_LOAD] = "loading modules",
      [CAUSE_MICROTASKS] = "a chain of callbacks that never yields",
      [CAUSE_MANY_CALLBACKS] = "many short callbacks",
      [CAUSE_SYNC_FS] = "blocking file calls",
      [CAUSE_SYNC_NET] = "blocking network calls",
      [CAUSE_CHILD_PROCESS] = "starting or waiting for a child process",
      [CAUSE_BLOCKED_WRITE] = "a write that blocks",
      [CAUSE_WAIT] = "sleeping or waiting for a lock",
      [CAUSE_CPU_STARVED] = "waiting for a CPU",
      [CAUSE_STOPPED] = "stopped by a signal or a debugger",
      [CAUSE_PAGING] = "memory had to be read back from disk",
      [CAUSE_HEAP_LIMIT] = "memory was running out",
      [CAUSE_UNKNOWN] = "not known",
      [CAUSE_POOL_SATURATED] = "work queued because every thread of the pool was taken",
      [CAUSE_LOOP_SATURATED] = "the loop had more work than it could keep up with",
      [CAUSE_LOOP_BUSY] = "the loop was busy for most of the time, in pieces too short to be stalls",
      [CAUSE_SPINNING] = "the loop turned without sleeping and got nothing done",
      [CAUSE_DESCRIPTOR_LIMIT] = "the process had opened all or nearly all the descriptors that it may",
      [CAUSE_ACCEPT_BACKLOG] = "new connections waited to be accepted",
      [CAUSE_WRITE_BACKLOG] = "data was queued for a connection faster than its peer read it",
  };
  for (int known = 0; known < CAUSE_COUNT; known++)
    if (g_strcmp0(cause, cause_name(known)) == 0) return meanings[known];
  return NULL;
}

char *wording_culprit(const struct frame *culprit, const char *package, bool brief) {
  if (!culprit) return has(package) ? text_safe(package) : NULL;
  g_autofree char *frame = wording_frame(culprit, brief);
  if (!culprit->application && has(culprit->package))
    return text_printf("%s, of %s", frame, culprit->package);
  if (has(package))
    return text_printf("%s, %s %s", frame, culprit->awaiting ? "awaiting" : "calling", package);
  return g_strconcat(frame, culprit->awaiting ? ", awaiting the result" : NULL, NULL);
}

char *wording_finding(struct trace *trace, const struct finding *finding, bool brief) {
  g_autofree char *culprit = wording_culprit(trace_frame(trace, finding->culprit), finding->package, brief);
  return text_printf("%s%s%s", finding->cause, culprit ? " in " : "", culprit ? culprit : "");
}

char *wording_purpose(struct trace *trace, const struct episode *episode) {
  g_autofree char *request = wording_request(trace_request(trace, episode->request));
  if (!request && !has(episode->trigger) && !has(episode->task)) return NULL;
  GString *text = g_string_new(NULL);
  if (request)
    g_string_printf(text, "serving %s", request);
  else if (has(episode->trigger))
    g_string_printf(text, "for %s", episode->trigger);
  if (has(episode->task)) g_string_append_printf(text, "%sin task %s", text->len ? " " : "", episode->task);
  return text_finish(text);
}

char *wording_waiting(int64_t connections) {
  return connections > 0 ? g_strconcat(format_counted(connections, "connection").text, " waited", NULL)
                         : NULL;
}

// The whole of a long pattern or path is in the evidence, or in JSON.
static char *describe_operation(const struct part *part) {
  enum { LONGEST_DETAIL = 64 };
  const char *meaning = wording_cause(part->cause);
  if (!has(part->detail)) return text_safe(meaning ? meaning : part->cause);
  g_autofree char *detail = text_safe(part->detail);
  if (g_utf8_strlen(detail, -1) <= LONGEST_DETAIL) return g_steal_pointer(&detail);
  return g_strdup_printf("%.*s...", (int)(g_utf8_offset_to_pointer(detail, LONGEST_DETAIL - 3) - detail),
                         detail);
}

char *wording_part(struct trace *trace, const struct part *part, const struct frame *culprit) {
  const struct frame *own = trace_frame(trace, part->culprit);
  g_autofree char *operation = describe_operation(part);
  GString *text = g_string_new(NULL);
  if (g_strcmp0(part->cause, cause_name(CAUSE_GC)) == 0)
    g_string_append(text, wording_cause(part->cause));
  else if (!has(part->package))
    g_string_append(text, operation);
  else if (has(part->detail) || g_strcmp0(part->cause, cause_name(CAUSE_CPU)) != 0)
    g_string_printf(text, "%s (%s)", part->package, operation);
  else
    g_string_append(text, part->package);
  // Nested nameless functions on one line would read as the same, so they count as it.
  g_autofree char *own_text = own ? wording_frame(own, false) : NULL,
                  *culprit_text = culprit ? wording_frame(culprit, false) : NULL;
  if (own && !frames_share_function(own, culprit) && g_strcmp0(own_text, culprit_text) != 0) {
    g_autofree char *function = wording_function(own), *source = wording_source(own, true);
    g_string_append_printf(text, *source ? " in %s (%s)" : " in %s%s", function, source);
  }
  return text_finish(text);
}

struct worded_part {
  char *words;
  double share;
};

static int compare_shares(const void *left, const void *right) {
  const struct worded_part *a = left, *b = right;
  return (a->share < b->share) - (a->share > b->share);
}

char *wording_parts(struct trace *trace, const GArray *parts, const struct frame *culprit) {
  enum { MOST_PARTS = 4, MOST_WORDED = 32 };
  const double least_share = 0.03;
  struct worded_part worded[MOST_WORDED];
  size_t count = 0, said = 0;
  for (guint i = 0; i < MIN(parts->len, MOST_WORDED); i++) {  // those that read alike are added up
    const struct finding_part *part = &g_array_index(parts, struct finding_part, i);
    g_autofree char *words = wording_part(trace, &part->part, culprit);
    size_t place = 0;
    while (place < count && !g_str_equal(worded[place].words, words)) place++;
    if (place == count) worded[count++] = (struct worded_part){g_steal_pointer(&words), 0};
    worded[place].share += part->share;
  }
  qsort(worded, count, sizeof *worded, compare_shares);
  g_autoptr(GString) text = g_string_new(NULL);
  for (size_t i = 0; i < count; i++) {
    if (i < MOST_PARTS && worded[i].share >= least_share)
      g_string_append_printf(text, "%s%s %s", said++ ? ", " : "", format_percent(worded[i].share).text,
                             worded[i].words);
    g_free(worded[i].words);
  }
  return said > 1 ? g_strdup(text->str) : NULL;
}

bool episode_was_watched(struct trace *trace, const struct episode *episode) {
  const struct process *process = trace_process(trace, episode->process);
  if (episode->kind == EPISODE_FAULT || !process) return false;
  g_autoptr(GArray) stretches = trace_stretches(
      trace, (struct range){MAX(episode->start_ns, 0), MAX(episode->start_ns + episode->duration_ns, 0) + 1});
  bool watched = process->source == SOURCE_WATCH;
  EACH (struct stretch, stretch, stretches)
    watched |= stretch->kind == STRETCH_WATCHED && (!stretch->process || stretch->process == process->id);
  return watched;
}

char *wording_length(struct trace *trace, const struct episode *episode) {
  const char *bound = episode->began_earlier                ? "at least "
                      : episode_was_watched(trace, episode) ? "about "
                                                            : "";
  return g_strconcat(bound, format_duration(episode->duration_ns).text, NULL);
}

char *wording_episode(struct trace *trace, const struct episode *episode) {
  g_autofree char *loop = wording_place(trace, episode);
  g_autofree char *culprit = wording_culprit(trace_frame(trace, episode->culprit), episode->package, false);
  g_autofree char *purpose = wording_purpose(trace, episode), *waiting = wording_waiting(episode->waiting);
  GString *text = g_string_new(NULL);
  g_autofree char *length = wording_length(trace, episode);
  g_string_printf(text, "%s %s: %s of %s%s", format_clock(trace_recording(trace), episode->start_ns, 3).text,
                  loop, wording_kind(episode->kind), length, episode->ongoing ? " so far" : "");
  if (episode->phase < PHASE_COUNT)
    g_string_append_printf(text, " in %s",
                           wording_phase(trace_process(trace, episode->process), episode->phase));
  g_string_append_printf(text, ": %s", episode->cause);
  if (episode->detail) g_string_append_printf(text, " (%s)", episode->detail);
  if (culprit) g_string_append_printf(text, " in %s", culprit);
  if (purpose) g_string_append_printf(text, ", %s", purpose);
  if (waiting) g_string_append_printf(text, "; %s", waiting);
  return text_finish(text);
}

char *wording_handle(struct trace *trace, const struct handle *handle, bool brief) {
  const struct frame *callback = trace_frame(trace, handle->callback);
  g_autofree char *frame = callback ? wording_frame(callback, brief) : NULL;
  const char *name = has(handle->name) ? handle->name : "(unknown)";
  GString *text = g_string_new(NULL);
  switch (handle->kind) {
  case HANDLE_LISTENER:
    g_string_printf(text, "listening on %s", name);
    break;
  case HANDLE_CONNECTION:
    g_string_printf(text, "%s %s", format_counted(handle->count, "connection").text, name);
    break;
  case HANDLE_CHILD:
    g_string_printf(text, "%s child%s: %s", format_count(handle->count).text, handle->count == 1 ? "" : "ren",
                    name);
    break;
  case HANDLE_TIMER:
    g_string_append(text, format_counted(handle->count, "timer").text);
    if (handle->period_ns >= 0)
      g_string_append_printf(text, " %s %s", handle->repeats ? "every" : "of",
                             format_duration(handle->period_ns).text);
    if (frame) g_string_append_printf(text, ": %s", frame);
    break;
  }
  if (handle->waiting > 0)
    g_string_append_printf(text, ", %s waiting to be accepted", format_count(handle->waiting).text);
  if (handle->unsent_bytes > 0)
    g_string_append_printf(text, ", %s unsent", format_size(handle->unsent_bytes).text);
  if (handle->silent_ns >= NS_PER_S)
    g_string_append_printf(text, ", silent for %s", format_duration(handle->silent_ns).text);
  return text_finish(text);
}
