#include "collector/record/pass.h"

#include <sys/epoll.h>
#include <sys/wait.h>

#include "collector/source/ebpf_source.h"

#define LONGEST_PASS_PERIOD_NS (10 * NS_PER_MS)
// Passes look for threads that sleep in a callback, so they must not fall into step with a timer.
#define PASS_JITTER 0.2
#define COMMIT_PERIOD_NS (100 * NS_PER_MS)

static void notice_exits(struct roster *roster) {
  struct epoll_event exits[64];
  for (int index = epoll_wait(roster->exits, exits, G_N_ELEMENTS(exits), 0); index-- > 0;) {
    struct member *member = roster_find(roster, exits[index].data.fd);
    if (member) member->exited = true;
  }
}

static void look(struct roster *roster) {
  sampling_collect(roster->setup.sampling);
  int64_t ns = clock_now(&roster->clock);
  EACH_VALUE(struct member, member, roster->members) {
    if (member->exited) continue;
    tracee_look(member->tracee, ns);
    if (member->feed->methods->collect) member->feed->methods->collect(member->feed);
  }
}

static void apply_news(struct roster *roster, struct follow *follow, const struct ebpf_news *news) {
  if (news->kind == EBPF_LOSS) roster->ledger.recording.lost_events += news->value;
  if (news->kind == EBPF_FIRST_WAIT) follow_first_wait(follow, news->pid);
  if (news->kind == EBPF_EXIT) roster_note_exit(roster, news->pid, (int)news->value);
  struct member *member =
      news->kind == EBPF_EXIT || news->kind == EBPF_EXEC ? roster_find(roster, news->pid) : NULL;
  if (member && news->fed) {
    roster_remove(roster, member, news->ns);
  } else if (member) {
    tracee_suspect_exec(member->tracee);
  }
}

static int64_t advance(struct member *member, int64_t ns, bool surely) {
  const struct feed_methods *methods = member->feed->methods;
  int64_t reached_ns = methods->drain ? methods->drain(member->feed, ns) : ns;
  int64_t due_ns = tracee_advance(member->tracee, ns, reached_ns, surely);
  // It may have ended after this pass's moment, so its last events come with the next.
  if ((member->exited = tracee_is_gone(member->tracee))) return ns;
  int64_t wanted_ns = methods->settle ? methods->settle(member->feed, reached_ns) : due_ns;
  return MIN(due_ns, wanted_ns);
}

static void bury(struct roster *roster, struct member *member, int64_t ns) {
  // A child of ours that has yet to be reaped can say how it ended.
  siginfo_t end = {0};
  pid_t pid = tracee_pid(member->tracee);
  if (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid)
    roster_note_exit(roster, pid, end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : end.si_status);
  roster_remove(roster, member, ns);
}

int64_t pass_run(struct roster *roster, struct follow *follow) {
  // Before the events are read, so that the last of them are.
  if (roster->exits_due) notice_exits(roster);
  roster->exits_due = false;
  look(roster);
  clock_update(&roster->clock);
  int64_t ns = roster->clock.now_ns;
  sampling_begin_pass(roster->setup.sampling, ns);
  int64_t period_ns = CLAMP(roster->setup.threshold_ns / 5, NS_PER_MS, LONGEST_PASS_PERIOD_NS);
  int64_t due_ns =
      ns + (int64_t)((double)period_ns * g_random_double_range(1 - PASS_JITTER, 1 + PASS_JITTER / 2));
  for (struct ebpf_news news; roster->ebpf && ebpf_drain(roster->ebpf, ns, &news);)
    apply_news(roster, follow, &news);
  g_autoptr(GSList) ended = NULL;
  EACH_VALUE(struct member, member, roster->members) {
    if (member->exited) ended = g_slist_prepend(ended, member);
    int64_t wanted_ns = member->exited ? due_ns : advance(member, ns, ns >= roster->commit_ns);
    due_ns = MIN(due_ns, wanted_ns);
  }
  for (const GSList *each = ended; each; each = each->next) bury(roster, each->data, ns);
  if (roster->ebpf) roster->ledger.recording.target_cost_ns += ebpf_settle(roster->ebpf, ns);
  return due_ns;
}

void pass_update_recording(struct roster *roster) {
  struct recording *recording = &roster->ledger.recording;
  recording->duration_ns = clock_now(&roster->clock);
  recording->collector_cost_ns = clock_own_cpu_ns() - roster->start_cpu_ns;
}

void pass_tell_news(struct roster *roster) {
  const struct recorder_options *options = roster->options;
  GArray *news = roster->ledger.news;
  for (guint index = 0; options->on_episode && index < news->len; index++)
    options->on_episode(options->context, g_array_index(news, struct episode_news, index).episode,
                        g_array_index(news, struct episode_news, index).ended);
  g_array_set_size(news, 0);
}

bool pass_commit(struct roster *roster, GError **error) {
  EACH_VALUE(struct member, member, roster->members) tracee_publish(member->tracee);
  pass_update_recording(roster);
  roster->commit_ns = roster->ledger.recording.duration_ns + COMMIT_PERIOD_NS;
  if (!trace_writer_commit(roster->ledger.writer, &roster->ledger.recording, error)) return false;
  pass_tell_news(roster);
  return true;
}
