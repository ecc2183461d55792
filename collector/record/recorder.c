#include "collector/record/recorder.h"

#include <unistd.h>

#include "collector/proc/secrets.h"
#include "collector/record/follow.h"
#include "collector/record/launch/greeter.h"
#include "collector/record/launch/invoker.h"
#include "collector/record/launch/launch.h"
#include "collector/record/launch/output.h"
#include "collector/record/pass.h"
#include "collector/source/ebpf_source.h"
#include "collector/tracee/instant.h"

#define OUTPUT_MAX_BYTES (INT64_C(32) << 20)
#define PRIORITY_RISE 10
#define SECOND_INTERRUPT_NS (2 * NS_PER_S)

enum ending {
  ENDING_NONE,
  ENDING_TARGETS,  // they have ended
  ENDING_ASKED,    // and a launched command ends with it
  ENDING_LEAVE,    // we cannot go on, or have lost our viewer; the command runs on
};

enum { POLL_SIGNALS, POLL_EXITS, POLL_GREETINGS, POLL_SAMPLES, POLL_STOP, POLLS };

struct recorder {
  struct roster roster;
  struct follow *follow;
  struct greeter *greeter;
  struct launch *launch;
  struct output *output;
  struct trace_writer *output_writer;
  struct inheritance inheritance;
  uv_timer_t timer;
  uv_poll_t polls[POLLS];
  bool ready;
  enum ending ending;
  int64_t interrupted_ns;
  GError *error;
};

static void end(struct recorder *recorder, enum ending ending) {
  if (!recorder->ending) recorder->ending = ending;
  uv_stop(&recorder->roster.loop);
}

static void read_output(struct recorder *recorder, bool last) {
  struct ledger *ledger = &recorder->roster.ledger;
  struct clock *clock = &recorder->roster.clock;
  if (recorder->output)
    output_read(recorder->output, recorder->output_writer ? recorder->output_writer : ledger->writer,
                clock_now(clock), last);
}

static bool commit(struct recorder *recorder) {
  struct roster *roster = &recorder->roster;
  const struct recorder_options *options = roster->options;
  // The output is a convenience, whose failure ends nothing.
  if (recorder->output_writer) trace_writer_commit(recorder->output_writer, &roster->ledger.recording, NULL);
  if (!pass_commit(roster, &recorder->error)) return false;
  if (recorder->ready || ebpf_is_attaching(roster->ebpf)) return true;
  recorder->ready = true;
  return !options->on_ready || options->on_ready(options->context, &recorder->error);
}

static bool targets_have_ended(struct recorder *recorder, int64_t ns) {
  struct roster *roster = &recorder->roster;
  if (recorder->launch) return launch_is_over(recorder->launch, ns);
  if (!roster->options->instant)
    return !g_hash_table_size(roster->members) && !follow_is_waiting(recorder->follow);
  EACH_VALUE(struct member, member, roster->members) if (!instant_is_known(member->tracee)) return false;
  return true;
}

static void on_timer(uv_timer_t *timer) {
  struct recorder *recorder = timer->loop->data;
  struct roster *roster = &recorder->roster;
  const struct clock *clock = &roster->clock;
  int64_t duration_ns = roster->options->duration_ns;
  if (recorder->ending) return;
  if (recorder->follow) follow_update(recorder->follow, clock_now(clock));
  int64_t due = pass_run(roster, recorder->follow), ns = clock->now_ns;
  read_output(recorder, false);
  bool commits = ns >= roster->commit_ns || (!recorder->ready && !ebpf_is_attaching(roster->ebpf));
  if (commits && !commit(recorder)) {
    end(recorder, ENDING_LEAVE);
  } else if (targets_have_ended(recorder, ns)) {
    end(recorder, ENDING_TARGETS);
  } else if (duration_ns && ns >= duration_ns) {
    end(recorder, ENDING_ASKED);
  }
  if (duration_ns) due = MIN(due, duration_ns);
  uv_update_time(timer->loop);
  // With no delay at all, libuv would run the timer again before it looked at any descriptor.
  int64_t delay_ms = (due - clock_now(clock) + NS_PER_MS - 1) / NS_PER_MS;
  uv_timer_start(timer, on_timer, (uint64_t)MAX(delay_ms, 1), 0);
}

// The terminal sends its Ctrl-C to the command too, which decides whether to end, as it would without us.
// Unless we wrap the command, a second one ends the recording.
static void on_signal(struct recorder *recorder, const struct signalfd_siginfo *signal) {
  int64_t ns = clock_now(&recorder->roster.clock);
  bool wraps = recorder->launch && recorder->roster.options->wraps;
  bool shared = recorder->launch && signal->ssi_signo == SIGINT && signal_is_from_terminal(signal);
  if (recorder->launch) launch_reap(recorder->launch);
  if (signal->ssi_signo == SIGCHLD) {
    if (wraps && launch_was_told_to_end(recorder->launch)) end(recorder, ENDING_ASKED);
  } else if (wraps && !(launch_has_ended(recorder->launch) && signal_ends_recording(signal))) {
    launch_pass_signal(recorder->launch, signal);
  } else if (shared && !launch_has_ended(recorder->launch) &&
             (!recorder->interrupted_ns || ns - recorder->interrupted_ns > SECOND_INTERRUPT_NS)) {
    recorder->interrupted_ns = ns;
  } else {
    end(recorder, ENDING_ASKED);
  }
}

static void on_readable(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  struct recorder *recorder = poll->loop->data;
  switch (poll - recorder->polls) {
  case POLL_SIGNALS:
    for (struct signalfd_siginfo signal; signals_next(&recorder->inheritance.signals, &signal);)
      on_signal(recorder, &signal);
    break;
  case POLL_EXITS:
    recorder->roster.exits_due = true;
    break;
  case POLL_GREETINGS:
    greeter_serve(recorder->greeter);
    return;
  case POLL_SAMPLES:
    sampling_serve(recorder->roster.setup.sampling);
    return;
  default:
    end(recorder, read(recorder->roster.options->stop_fd, &(char){0}, 1) == 1 ? ENDING_ASKED : ENDING_LEAVE);
  }
  on_timer(&recorder->timer);
}

static void run_loop(struct recorder *recorder) {
  struct roster *roster = &recorder->roster;
  int descriptors[POLLS] = {recorder->inheritance.signals.fd, roster->exits,
                            recorder->greeter ? greeter_fd(recorder->greeter) : 0,
                            sampling_fd(roster->setup.sampling), roster->options->stop_fd};
  roster->loop.data = recorder;
  for (int index = 0; index < POLLS; index++)
    if (descriptors[index] && uv_poll_init(&roster->loop, &recorder->polls[index], descriptors[index]) == 0)
      uv_poll_start(&recorder->polls[index], UV_READABLE, on_readable);
  uv_timer_init(&roster->loop, &recorder->timer);
  uv_timer_start(&recorder->timer, on_timer, 0, 0);
  while (!recorder->ending) uv_run(&roster->loop, UV_RUN_DEFAULT);
  for (int index = 0; index < POLLS; index++)
    if (recorder->polls[index].loop) uv_close((uv_handle_t *)&recorder->polls[index], NULL);
  uv_close((uv_handle_t *)&recorder->timer, NULL);
  uv_run(&roster->loop, UV_RUN_NOWAIT);
}

static char *describe_target(const struct recorder_options *options) {
  if (options->command) return secrets_masked_command(options->command);
  GString *text = g_string_new(NULL);
  for (size_t index = 0; index < options->pid_count; index++)
    g_string_append_printf(text, "%s%d", index ? ", " : "pid ", options->pids[index]);
  g_autofree char *runtimes = options->runtimes ? g_strjoinv(" and ", (char **)options->runtimes) : NULL;
  if (options->match)
    g_string_append_printf(text, "%s%s%sprocesses", text->len ? " and " : "", runtimes ? runtimes : "",
                           runtimes ? " " : "");
  if (options->match && *options->match) g_string_append_printf(text, " that match %s", options->match);
  g_string_append_printf(text, " on %s", g_get_host_name());
  return g_string_free(text, FALSE);
}

static bool open_traces(struct recorder *recorder) {
  const struct recorder_options *options = recorder->roster.options;
  struct ledger *ledger = &recorder->roster.ledger;
  struct clock *clock = &recorder->roster.clock;
  clock_start(clock);
  ledger->recording.started_monotonic_ns = clock->start_ns;
  ledger->recording.started_realtime_ns = g_get_real_time() * NS_PER_US - clock_now(clock);
  ledger->recording.target_cost_ns = options->instant ? UNMEASURED : 0;
  invoker_own_files(true);
  ledger->writer = trace_writer_open(&options->trace, &ledger->recording, &recorder->error);
  if (ledger->writer && recorder->output && options->output_path)
    recorder->output_writer = trace_writer_open(
        &(struct trace_writer_options){.path = options->output_path, .max_bytes = OUTPUT_MAX_BYTES},
        &ledger->recording, &recorder->error);
  invoker_own_files(false);
  return !recorder->error;
}

// All that can be refused is tried before the trace is made, so that a mistake replaces no file.
static bool begin(struct recorder *recorder) {
  struct roster *roster = &recorder->roster;
  GError **error = &recorder->error;
  if (!roster->options->command)
    return (recorder->follow = follow_open(roster, error)) && open_traces(recorder);
  if (!(recorder->greeter = greeter_open(roster, error)) ||
      !(recorder->launch = launch_open(roster, greeter_name(recorder->greeter), error)))
    return false;
  if (roster->options->output == OUTPUT_CAPTURE && !(recorder->output = output_open(error))) return false;
  return open_traces(recorder) &&
         launch_start(recorder->launch, &recorder->inheritance,
                      recorder->output ? output_take_terminal(recorder->output) : -1, error);
}

static void finish(struct recorder *recorder) {
  struct roster *roster = &recorder->roster;
  struct recording *recording = &roster->ledger.recording;
  bool remains = recorder->ending != ENDING_TARGETS || roster->options->instant;
  roster->commit_ns = 0;
  if (remains && !roster->options->instant) pass_run(roster, recorder->follow);
  roster_remove_all(roster);
  pass_update_recording(roster);
  // Programs that start from now on are not kept waiting.
  g_clear_pointer(&recorder->greeter, greeter_close);
  g_autofree char *earlier = g_strdup(roster->ending);
  recording->ending = earlier ? earlier : remains ? "left running" : "ended";
  if (recorder->launch && recorder->ending == ENDING_ASKED) {
    bool gone = launch_terminate(recorder->launch);
    if (!earlier)
      recording->ending = gone ? "ended by loopscope, with SIGTERM" : "sent SIGTERM, but still running";
  }
  read_output(recorder, true);
  recording->complete = !recorder->error;
  if (recorder->output_writer) trace_writer_close(recorder->output_writer, recording, NULL);
  // The news is read back from the trace, which is left as one file only if no reader has it open.
  if (!recorder->error && roster->ledger.news->len &&
      trace_writer_commit(roster->ledger.writer, recording, &recorder->error))
    pass_tell_news(roster);
  if (roster->options->on_closing) roster->options->on_closing(roster->options->context);
  trace_writer_close(roster->ledger.writer, recording, recorder->error ? NULL : &recorder->error);
}

// One that outlasts -d is left to run, but not by a container's first process, whose exit would kill it.
static void stay_with_command(struct recorder *recorder) {
  const struct recorder_options *options = recorder->roster.options;
  if (launch_has_ended(recorder->launch) || (recorder->ending == ENDING_ASKED && getpid() != 1)) return;
  if (recorder->error && options->on_failure) options->on_failure(options->context, recorder->error);
  launch_wait(recorder->launch, &recorder->inheritance.signals);
}

// A process needs a few descriptors, and there may be thousands.
static void take_over_process(struct inheritance *inheritance, const struct recorder_options *options) {
  signals_take(&inheritance->signals, options->wraps);
  getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
  setrlimit(RLIMIT_NOFILE,
            &(struct rlimit){inheritance->descriptors.rlim_max, inheritance->descriptors.rlim_max});
}

static void give_back_process(struct inheritance *inheritance) {
  setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
  signals_give_back(&inheritance->signals);
}

bool recorder_run(const struct recorder_options *options, struct recorder_result *result, GError **error) {
  struct recorder recorder = {0};
  struct roster *roster = &recorder.roster;
  take_over_process(&recorder.inheritance, options);
  roster_init(roster, options);
  g_autofree char *target = describe_target(options);
  roster->ledger.recording.target = target;
  if (begin(&recorder)) {
    // Where we may, so that we still see a machine that has no CPU to spare. The command does not inherit it.
    int niceness = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, niceness - PRIORITY_RISE);
    run_loop(&recorder);
    setpriority(PRIO_PROCESS, 0, niceness);
    finish(&recorder);
    if (options->wraps) stay_with_command(&recorder);
  } else {
    if (roster->ledger.writer) trace_writer_discard(roster->ledger.writer);
    if (recorder.output_writer) trace_writer_discard(recorder.output_writer);
  }
  *result = (struct recorder_result){recorder.launch ? launch_exit_status(recorder.launch) : 0,
                                     roster->ledger.loop_count};
  follow_close(recorder.follow);
  greeter_close(recorder.greeter);
  launch_close(recorder.launch);
  output_close(recorder.output);
  roster_clear(roster);
  give_back_process(&recorder.inheritance);
  if (recorder.error) g_propagate_error(error, recorder.error);
  return !recorder.error;
}
