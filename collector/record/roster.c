#include "collector/record/roster.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/source/ebpf_source.h"

#define DEFAULT_THRESHOLD_NS (50 * NS_PER_MS)

void roster_init(struct roster *roster, const struct recorder_options *options) {
  int64_t threshold_ns = options->threshold_ns ? options->threshold_ns : DEFAULT_THRESHOLD_NS;
  *roster = (struct roster){.options = options,
                            .ledger = {.recording.threshold_ns = threshold_ns,
                                       .news = g_array_new(FALSE, FALSE, sizeof(struct episode_news))},
                            .setup = {&roster->ledger,
                                      &roster->clock,
                                      sampling_new(&roster->clock),
                                      {options->source_map_folders, options->application},
                                      threshold_ns},
                            .members = g_hash_table_new(NULL, NULL),
                            .exits = epoll_create1(EPOLL_CLOEXEC),
                            .start_cpu_ns = clock_own_cpu_ns()};
  uv_loop_init(&roster->loop);
}

void roster_clear(struct roster *roster) {
  ebpf_close(roster->ebpf);
  uv_loop_close(&roster->loop);
  close(roster->exits);
  sampling_free(roster->setup.sampling);
  g_hash_table_unref(roster->members);
  g_array_unref(roster->ledger.news);
  g_free(roster->ending);
}

struct member *roster_find(const struct roster *roster, pid_t pid) {
  return g_hash_table_lookup(roster->members, GINT_TO_POINTER(pid));
}

static void close_member(struct member *member, int64_t ns) {
  // Closing the descriptor takes it out of the epoll set.
  if (member->exit_fd >= 0) close(member->exit_fd);
  if (member->feed) ns = member->feed->methods->close(member->feed, ns, member->exited);
  tracee_close(member->tracee, ns, !member->exited);
  g_free(member);
}

void roster_remove(struct roster *roster, struct member *member, int64_t ns) {
  g_hash_table_remove(roster->members, GINT_TO_POINTER(tracee_pid(member->tracee)));
  member->exited = true;
  close_member(member, ns);
}

struct member *roster_add(struct roster *roster, pid_t pid, enum source source, int64_t start_ns) {
  struct member *member = roster_find(roster, pid);
  if (member) roster_remove(roster, member, tracee_seen_ns(member->tracee));
  struct tracee *tracee = tracee_open(&roster->setup, pid, source, start_ns, NULL);
  if (!tracee) return NULL;
  member = g_memdup2(&(struct member){.tracee = tracee, .exit_fd = (int)syscall(SYS_pidfd_open, pid, 0)},
                     sizeof *member);
  epoll_ctl(roster->exits, EPOLL_CTL_ADD, member->exit_fd, &(struct epoll_event){EPOLLIN, {.fd = pid}});
  g_hash_table_insert(roster->members, GINT_TO_POINTER(pid), member);
  return member;
}

bool roster_feed(struct roster *roster, struct member *member, struct feed *feed) {
  member->feed = feed;
  if (!feed) roster_remove(roster, member, 0);
  return feed != NULL;
}

void roster_remove_all(struct roster *roster) {
  EACH_VALUE(struct member, member, roster->members) close_member(member, roster->clock.now_ns);
  g_hash_table_remove_all(roster->members);
}

void roster_note_exit(struct roster *roster, pid_t pid, int wait_status) {
  struct member *member = roster_find(roster, pid);
  if (member) tracee_set_exit(member->tracee, wait_status);
  if (pid != roster->first_pid || roster->ending) return;
  const char *signal = WIFSIGNALED(wait_status) ? sigabbrev_np(WTERMSIG(wait_status)) : NULL;
  roster->ending = !WIFSIGNALED(wait_status)
                       ? g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status))
                   : signal ? g_strdup_printf("killed by SIG%s", signal)
                            : g_strdup_printf("killed by signal %d", WTERMSIG(wait_status));
}
