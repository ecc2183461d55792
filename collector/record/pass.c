#include "collector/record/pass.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/source/ebpf_source.h"

#define DEFAULT_THRESHOLD_NS (50 * NS_PER_MS)
#define LONGEST_PASS_PERIOD_NS (10 * NS_PER_MS)
#define COMMIT_PERIOD_NS (100 * NS_PER_MS)
// Sampling may take this much at once, and then one part in so many of the time.
#define SAMPLING_BURST_NS (250 * NS_PER_MS)
#define SAMPLING_DIVISOR 200

void session_init(struct session *session, const struct recorder_options *options) {
  *session = (struct session){.options = options,
                              .tracees = g_hash_table_new(NULL, NULL),
                              .exits = epoll_create1(EPOLL_CLOEXEC),
                              .start_cpu_ns = clock_own_cpu_ns()};
  struct context *context = &session->context;
  uv_loop_init(&session->loop);
  context->source_map_folders = options->source_map_folders;
  context->news = g_array_new(FALSE, FALSE, sizeof(struct episode_news));
  context->recording.threshold_ns = options->threshold_ns ? options->threshold_ns : DEFAULT_THRESHOLD_NS;
}

void session_clear(struct session *session) {
  ebpf_close(session->ebpf);
  uv_loop_close(&session->loop);
  close(session->exits);
  g_hash_table_unref(session->tracees);
  g_array_unref(session->context.news);
  g_free(session->ending);
}

struct tracee *session_find(const struct session *session, pid_t pid) {
  return g_hash_table_lookup(session->tracees, GINT_TO_POINTER(pid));
}

static void close_tracee(struct tracee *tracee, int64_t ns, bool ongoing) {
  // Closing the descriptor takes it out of the epoll set.
  if (tracee->exit_fd >= 0) close(tracee->exit_fd);
  tracee_close(tracee, ns, ongoing);
}

void session_remove(struct session *session, struct tracee *tracee, int64_t ns) {
  g_hash_table_remove(session->tracees, GINT_TO_POINTER(tracee->program.row.pid));
  tracee->over = true;
  close_tracee(tracee, ns, false);
}

struct tracee *session_add(struct session *session, pid_t pid, enum source source, GError **error) {
  struct tracee *tracee = session_find(session, pid);
  if (tracee) session_remove(session, tracee, tracee->seen_ns);
  tracee = tracee_open(&session->context, pid, source, error);
  if (!tracee) return NULL;
  tracee->exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
  epoll_ctl(session->exits, EPOLL_CTL_ADD, tracee->exit_fd, &(struct epoll_event){EPOLLIN, {.fd = pid}});
  g_hash_table_insert(session->tracees, GINT_TO_POINTER(pid), tracee);
  return tracee;
}

void session_remove_all(struct session *session) {
  int64_t ns = session->context.clock.now_ns;
  EACH_VALUE(struct tracee, tracee, session->tracees) close_tracee(tracee, ns, !tracee->over);
  g_hash_table_remove_all(session->tracees);
}

void session_note_exit(struct session *session, pid_t pid, int wait_status) {
  struct tracee *tracee = session_find(session, pid);
  if (tracee) tracee_set_exit(tracee, wait_status);
  if (pid != session->first_pid || session->ending) return;
  const char *signal = WIFSIGNALED(wait_status) ? sigabbrev_np(WTERMSIG(wait_status)) : NULL;
  session->ending = !WIFSIGNALED(wait_status)
                        ? g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status))
                    : signal ? g_strdup_printf("killed by SIG%s", signal)
                             : g_strdup_printf("killed by signal %d", WTERMSIG(wait_status));
}

static void notice_exits(struct session *session) {
  struct epoll_event exits[64];
  for (int index = epoll_wait(session->exits, exits, G_N_ELEMENTS(exits), 0); index-- > 0;) {
    struct tracee *tracee = session_find(session, exits[index].data.fd);
    if (tracee) tracee->over = true;
  }
}

// On a machine with no idle CPU, what we take comes out of the program's work.
static void collect_samples(struct session *session) {
  struct context *context = &session->context;
  int64_t last_pass_ns = context->clock.now_ns, start_ns = clock_now(&context->clock);
  EACH_VALUE(struct tracee, tracee, session->tracees)
  if (!tracee->over) tracee_collect(tracee, clock_now(&context->clock));
  int64_t spent_ns = context->sampled_threads ? clock_now(&context->clock) - start_ns : 0;
  int64_t debt_ns = session->sampling_debt_ns + spent_ns - (start_ns - last_pass_ns) / SAMPLING_DIVISOR;
  // The cap lets the full rate come back within seconds.
  session->sampling_debt_ns = CLAMP(debt_ns, 0, SAMPLING_BURST_NS + SAMPLING_BURST_NS / 25);
  context->thrifty = session->sampling_debt_ns > SAMPLING_BURST_NS;
}

int64_t session_pass(struct session *session) {
  struct clock *clock = &session->context.clock;
  // Before the events are read, so that the last of them are.
  if (session->exits_due) notice_exits(session);
  session->exits_due = false;
  collect_samples(session);
  clock_update(clock);
  int64_t ns = clock->now_ns;
  int64_t due = ns + CLAMP(session->context.recording.threshold_ns / 5, NS_PER_MS, LONGEST_PASS_PERIOD_NS);
  if (session->ebpf) ebpf_drain(session->ebpf, ns);
  g_autoptr(GSList) ended = NULL;
  EACH_VALUE(struct tracee, tracee, session->tracees) {
    int64_t wanted = tracee->over ? due : tracee_advance(tracee, ns, ns >= session->commit_ns);
    due = MIN(due, wanted);
    if (tracee->over) ended = g_slist_prepend(ended, tracee);
  }
  for (const GSList *each = ended; each; each = each->next) {
    struct tracee *tracee = each->data;
    // A child of ours that has yet to be reaped can say how it ended.
    siginfo_t end = {0};
    pid_t pid = tracee->program.row.pid;
    if (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid)
      session_note_exit(session, pid,
                        end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : end.si_status);
    session_remove(session, tracee, ns);
  }
  return due;
}

void session_update_recording(struct session *session) {
  struct recording *recording = &session->context.recording;
  recording->duration_ns = clock_now(&session->context.clock);
  recording->collector_cost_ns = clock_own_cpu_ns() - session->start_cpu_ns;
}

void session_tell_news(struct session *session) {
  const struct recorder_options *options = session->options;
  GArray *news = session->context.news;
  for (guint index = 0; options->on_episode && index < news->len; index++)
    options->on_episode(options->context, g_array_index(news, struct episode_news, index).episode,
                        g_array_index(news, struct episode_news, index).ended);
  g_array_set_size(news, 0);
}

bool session_commit(struct session *session, GError **error) {
  EACH_VALUE(struct tracee, tracee, session->tracees) tracee_publish(tracee);
  session_update_recording(session);
  session->commit_ns = session->context.recording.duration_ns + COMMIT_PERIOD_NS;
  if (!trace_writer_commit(session->context.writer, &session->context.recording, error)) return false;
  session_tell_news(session);
  return true;
}
