#include "cli/messages.h"

#include <poll.h>
#include <stdbool.h>
#include <unistd.h>

enum { MOST_WAITING = 100, PATIENCE_US = G_USEC_PER_SEC };

// There is one standard error. The thread may be stuck in a write when we exit, so this is never freed.
static struct {
  GMutex lock;
  GCond changed;
  GQueue lines;  // the first is being written
  unsigned dropped;
} messages;

static void write_line(const char *line) {
  while (*line) {
    ssize_t written = write(STDERR_FILENO, line, strlen(line));
    if (written > 0) {
      line += written;
    } else if (errno == EAGAIN) {
      // The command shares the descriptor, and Node makes a pipe non-blocking.
      poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

static void *write_lines(void *unused) {
  g_mutex_lock(&messages.lock);
  for (;;) {
    while (!messages.lines.length) g_cond_wait(&messages.changed, &messages.lock);
    const char *line = g_queue_peek_head(&messages.lines);
    g_mutex_unlock(&messages.lock);
    write_line(line);
    g_mutex_lock(&messages.lock);
    g_free(g_queue_pop_head(&messages.lines));
    if (messages.dropped)
      g_queue_push_tail(&messages.lines,
                        g_strdup_printf("loopscope: dropped %u line%s while standard error was blocked\n",
                                        messages.dropped, messages.dropped == 1 ? "" : "s"));
    messages.dropped = 0;
    g_cond_broadcast(&messages.changed);
  }
  return unused;
}

void messages_start(void) {
  g_thread_unref(g_thread_new("messages", write_lines, NULL));
}

void messages_say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_mutex_lock(&messages.lock);
  // Many may come at once, as when a machine's processes all stall together, so a full queue is not enough.
  bool blocked =
      messages.lines.length >= MOST_WAITING && poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) == 0;
  if (blocked)
    messages.dropped++;
  else
    g_queue_push_tail(&messages.lines, g_strconcat("loopscope: ", text, "\n", NULL));
  g_cond_broadcast(&messages.changed);
  g_mutex_unlock(&messages.lock);
}

void messages_finish(void) {
  g_mutex_lock(&messages.lock);
  while (messages.lines.length &&
         (g_cond_wait_until(&messages.changed, &messages.lock, g_get_monotonic_time() + PATIENCE_US) ||
          poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0))
    continue;
  g_mutex_unlock(&messages.lock);
}
