// Five ways to wait for one of many descriptors. Another thread makes
// the last one readable, and we count the CPU time spent on noticing.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <unistd.h>

#include "lesson.h"

enum { MOST = 10000, EVENTS = 40, GAP_US = 2000 };
static const int sizes[] = {1, 10, 100, 1000, MOST};

static int fds[MOST], count, most, epoll_fd;
static struct pollfd watched[MOST];
static const char *failure;

static bool take(int fd) {
  eventfd_t value;
  return eventfd_read(fd, &value) == 0;
}

// A read sleeps on one descriptor, deaf to the rest.
static void wait_in_read(void) {
  ualarm(count > 1 ? 50000 : 0, 50000);
  if (!take(fds[0])) failure = "stuck";
  ualarm(0, 0);
}

// Never sleeps: asks each in turn, over and over.
static void wait_in_spin(void) {
  for (int i = 0; !take(fds[i]); i = (i + 1) % count) {
  }
}

// Hands the kernel a bitmap of fixed size each time.
static void wait_in_select(void) {
  if (fds[count - 1] >= FD_SETSIZE) {
    failure = "too many";
    return;
  }
  fd_set set;
  FD_ZERO(&set);
  for (int i = 0; i < count; i++) FD_SET(fds[i], &set);
  MUST(select(fds[count - 1] + 1, &set, 0, 0, 0));
  for (int i = 0; i < count; i++)
    if (FD_ISSET(fds[i], &set)) take(fds[i]);
}

// Hands the kernel the whole list each time.
static void wait_in_poll(void) {
  MUST(poll(watched, (nfds_t)count, -1));
  for (int i = 0; i < count; i++)
    if (watched[i].revents) take(fds[i]);
}

// The kernel keeps the list, and names what is ready.
static void wait_in_epoll(void) {
  struct epoll_event event;
  MUST(epoll_wait(epoll_fd, &event, 1, -1));
  take(event.data.fd);
}

static int ready_fd;

// Sends an event some time after each wait begins.
static void *send_events(void *unused) {
  eventfd_t waits;
  while (!eventfd_read(ready_fd, &waits) && waits < 2) {
    usleep(GAP_US);
    eventfd_write(fds[count - 1], 1);
  }
  return unused;
}

static void open_all(int flags) {
  epoll_fd = MUST(epoll_create1(0));
  ready_fd = MUST(eventfd(0, 0));
  for (int i = 0; i < count; i++) {
    fds[i] = MUST(eventfd(0, flags));
    watched[i] = (struct pollfd){fds[i], POLLIN, 0};
    struct epoll_event event = {EPOLLIN, {.fd = fds[i]}};
    MUST(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fds[i], &event));
  }
}

static void close_all(void) {
  close(epoll_fd);
  close(ready_fd);
  for (int i = 0; i < count; i++) close(fds[i]);
}

static void measure_one(void (*wait)(void)) {
  open_all(wait == wait_in_read ? 0 : EFD_NONBLOCK);
  pthread_t sender;
  errno = pthread_create(&sender, NULL, send_events, NULL);
  MUST(-errno);
  failure = NULL;
  double start = seconds(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < EVENTS && !failure; i++) {
    eventfd_write(ready_fd, 1);
    wait();
  }
  double spent = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
  eventfd_write(ready_fd, 2);
  pthread_join(sender, NULL);
  close_all();
  if (failure)
    printf("%10s", failure);
  else
    printf("%10.0f", spent / EVENTS * 1e6);
}

// Prints a row of the table. With no way to wait, its heading.
static void measure(const char *name, void (*wait)(void)) {
  printf("%-14s", name);
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    count = sizes[i] < most ? sizes[i] : most;
    if (wait)
      measure_one(wait);
    else
      printf("%10d", count);
  }
  puts("");
}

#define MEASURE(name, wait) \
  do {                      \
    STEP_NAMED(#wait);      \
    measure(name, wait);    \
  } while (0)

static void interrupt(int signal) {
  (void)signal;
}

int main(void) {
  most = (int)raise_limit(RLIMIT_NOFILE) - 50;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt},
            NULL);
  measure("descriptors", NULL);
  MEASURE("blocking read", wait_in_read);
  MEASURE("spinning read", wait_in_spin);
  MEASURE("select", wait_in_select);
  MEASURE("poll", wait_in_poll);
  MEASURE("epoll", wait_in_epoll);
}
