// Four echo servers. crowd.c opens thousands of connections to each,
// keeps them all open, and measures what that costs.
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "crowd.h"
#include "lesson.h"

// Returns whether the client is still there.
static bool echo(int fd) {
  char byte;
  if (read(fd, &byte, 1) == 1 && write(fd, &byte, 1) == 1) return true;
  close(fd);
  return false;
}

static void *converse(void *fd) {
  while (echo((int)(intptr_t)fd)) {
  }
  return NULL;
}

static void *next_client(int listener) {
  intptr_t fd = MUST(accept(listener, NULL, NULL));
  return (void *)fd;
}

static void one_at_a_time(int listener) {
  for (;;) converse(next_client(listener));
}

static void a_process_each(int listener) {
  for (;;) {
    void *client = next_client(listener);
    if (MUST(fork()) == 0) {
      converse(client);
      _exit(0);
    }
    close((int)(intptr_t)client);
  }
}

static void a_thread_each(int listener) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 * 1024);
  for (pthread_t thread;;) {
    errno = pthread_create(&thread, &small, converse,
                           next_client(listener));
    MUST(-errno);
  }
}

static void watch(int epoll, int fd) {
  struct epoll_event event = {EPOLLIN, {.fd = fd}};
  MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

static void an_event_loop(int listener) {
  int epoll = MUST(epoll_create1(0));
  watch(epoll, listener);
  for (struct epoll_event events[1024];;) {
    int ready = epoll_wait(epoll, events, 1024, -1);
    for (int i = 0; i < ready; i++) {
      int fd = events[i].data.fd;
      if (fd == listener)
        watch(epoll, MUST(accept(fd, NULL, NULL)));
      else
        echo(fd);
    }
  }
}

int main(int argc, char **argv) {
  static const struct server servers[] = {
      {"one_at_a_time", one_at_a_time},
      {"a_process_each", a_process_each},
      {"a_thread_each", a_thread_each},
      {"an_event_loop", an_event_loop},
      {0},
  };
  crowd_compare(servers, argc > 1 ? argv[1] : NULL);
}
