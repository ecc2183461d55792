// A loop with no libuv, for building against any libc. Once the file "go" exists it stalls once, and ends.
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

static __attribute__((noinline)) void rebuild_index(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
    for (volatile int step = 0; step < 200000; step++) continue;
}

int main(void) {
  struct epoll_event event;
  int epoll_fd = epoll_create1(0);
  fclose(fopen("ready", "w"));
  while (access("go", F_OK) != 0) epoll_wait(epoll_fd, &event, 1, 10);
  epoll_wait(epoll_fd, &event, 1, 10);
  rebuild_index();
#ifdef __GLIBC__
  return epoll_pwait2(epoll_fd, &event, 1, &(struct timespec){0, 100000000}, NULL);
#else
  return epoll_pwait(epoll_fd, &event, 1, 100, NULL);
#endif
}
