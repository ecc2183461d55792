#include "crowd.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "lesson.h"

enum {
  WANTED = 10000,
  AT_ONCE = 50,  // requests in flight
  PATIENCE_MS = 700,
  CONNECT_SECONDS = 3,
  PROCESS_BYTES = 400 * 1024,  // generous, with the kernel's share
  LISTENER_FD = 0,
};

static int sockets[WANTED];
static double latencies[WANTED];

// The number after `label` at the start of a line of a file, or -1.
static long read_number(const char *path, const char *label) {
  FILE *file = fopen(path, "r");
  long number = -1;
  for (char line[256];
       file && number < 0 && fgets(line, sizeof line, file);) {
    char *start = line + strlen(label), *end;
    if (strncmp(line, label, strlen(label)) != 0) continue;
    number = strtol(start, &end, 10);
    if (end == start) number = -1;
  }
  if (file) fclose(file);
  return number;
}

static long at_most(long count, long limit) {
  return limit >= 0 && limit < count ? limit : count;
}

// The tightest pids.max from our control group up to the root.
static long task_limit(void) {
  char group[512] = "", path[600];
  FILE *file = fopen("/proc/self/cgroup", "r");
  while (file && fgets(group, sizeof group, file) &&
         strncmp(group, "0::", 3) != 0) {
  }
  if (file) fclose(file);
  group[strcspn(group, "\n")] = 0;
  long limit = raise_limit(RLIMIT_NPROC);
  for (char *end = strchr(group, 0); end && end >= group + 3;
       end = strrchr(group, '/')) {
    *end = 0;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/pids.max", group + 3);
    limit = at_most(limit, read_number(path, ""));
  }
  return at_most(limit, read_number("/proc/sys/kernel/pid_max", ""));
}

// Takes no more than half of the tasks or memory that there is.
static int crowd_size(void) {
  long count = at_most(WANTED, raise_limit(RLIMIT_NOFILE) - 50);
  count = at_most(count, task_limit() / 2);
  count = at_most(count, read_number("/proc/meminfo", "MemAvailable:") *
                             512 / PROCESS_BYTES);
  long allowed =
      (long)(uv_get_constrained_memory() / 2 / PROCESS_BYTES);
  return (int)(allowed ? at_most(count, allowed) : count);
}

// The server runs untraced, in a process group of its own, which a
// signal to this program must not leave behind.
static pid_t start_server(const char *name,
                          struct sockaddr_in *address) {
  int listener = MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  socklen_t size = sizeof *address;
  *address = (struct sockaddr_in){AF_INET,
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
  MUST(bind(listener, (struct sockaddr *)address, size));
  MUST(listen(listener, SOMAXCONN));
  MUST(getsockname(listener, (struct sockaddr *)address, &size));
  pid_t pid = MUST(fork());
  if (pid == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(listener, LISTENER_FD);
    MUST(execle("/proc/self/exe", "connections", name, NULL,
                (char *[]){NULL}));
  }
  close(listener);
  return pid;
}

// Sends a byte on each of these sockets, and returns how many of the
// first had their answer in time.
static int ping(int from, int to) {
  double start = seconds(CLOCK_MONOTONIC);
  char byte = 'x';
  for (int i = from; i < to; i++)
    send(sockets[i], &byte, 1, MSG_NOSIGNAL);
  for (int i = from; i < to; i++) {
    struct pollfd answer = {sockets[i], POLLIN, 0};
    if (poll(&answer, 1, PATIENCE_MS) != 1 ||
        read(sockets[i], &byte, 1) != 1)
      return i - from;
    latencies[i] = seconds(CLOCK_MONOTONIC) - start;
  }
  return to - from;
}

// Returns how many connections were answered; *opened were made.
static int connect_all(const struct sockaddr_in *address, int count,
                       int *opened) {
  double deadline = seconds(CLOCK_MONOTONIC) + CONNECT_SECONDS;
  int served = *opened = 0;
  while (served == *opened && served < count &&
         seconds(CLOCK_MONOTONIC) < deadline) {
    for (int end = (int)at_most(served + AT_ONCE, count); *opened < end;
         ++*opened) {
      int fd = sockets[*opened] = MUST(socket(AF_INET, SOCK_STREAM, 0));
      // Closing then resets, and leaves no port in TIME_WAIT.
      setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                 sizeof(struct linger));
      MUST(connect(fd, (const struct sockaddr *)address,
                   sizeof *address));
    }
    served += ping(served, *opened);
  }
  return served;
}

static long read_proc(long pid, const char *file, const char *label) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%ld/%s", pid, file);
  long number = read_number(path, label);
  return number < 0 ? 0 : number;
}

// Memory is a fair share of the pages, the page tables, and a kernel
// stack of 16 kB for each thread.
static long process_kilobytes(long pid) {
  return read_proc(pid, "smaps_rollup", "Pss:") +
         read_proc(pid, "status", "VmPTE:") +
         16 * read_proc(pid, "status", "Threads:");
}

static long server_kilobytes(pid_t server) {
  long kilobytes = process_kilobytes(server);
  char path[64], *word = NULL;
  snprintf(path, sizeof path, "/proc/%d/task/%d/children", server,
           server);
  FILE *children = fopen(path, "r");
  for (size_t size = 0;
       children && getdelim(&word, &size, ' ', children) > 0;)
    kilobytes += process_kilobytes(atol(word));
  if (children) fclose(children);
  free(word);
  return kilobytes;
}

// Ends the server and all its processes, and counts their switches.
static long stop_server(pid_t server) {
  kill(-server, SIGKILL);
  long switches = 0;
  for (struct rusage usage; wait4(-1, NULL, 0, &usage) > 0;)
    switches += usage.ru_nvcsw + usage.ru_nivcsw;
  return switches;
}

static int by_value(const void *a, const void *b) {
  double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

static void measure(const char *name, int count) {
  STEP_NAMED(name);
  struct sockaddr_in address;
  pid_t server = start_server(name, &address);
  int opened, served = connect_all(&address, count, &opened);
  for (int i = 0; i < served; i += AT_ONCE)
    ping(i, (int)at_most(i + AT_ONCE, served));
  qsort(latencies, (size_t)served, sizeof *latencies, by_value);
  long kilobytes = server_kilobytes(server);
  long switches = stop_server(server);
  for (int i = 0; i < opened; i++) close(sockets[i]);
  printf("%-15s%9d%9.1f MB%10ld", name, served, (double)kilobytes / 1e3,
         switches);
  if (served)
    printf("%9.2f ms%9.2f ms", latencies[served / 2] * 1e3,
           latencies[served * 99 / 100] * 1e3);
  puts("");
}

void crowd_compare(const struct server *servers, const char *name) {
  for (const struct server *server = servers; name && server->name;
       server++)
    if (strcmp(server->name, name) == 0) server->serve(LISTENER_FD);
  // A dead server's processes become ours to wait for.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  int count = crowd_size();
  printf("clients: %d\n", count);
  printf("%-15s%9s%12s%10s%12s%12s\n", "server", "served", "memory",
         "switches", "median", "99th");
  fflush(stdout);
  for (const struct server *server = servers; server->name; server++)
    measure(server->name, count);
}
