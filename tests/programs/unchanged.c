// Does what a preloaded library could disturb, from inside a loop, and prints what it sees. The output must
// be the same with the probe and without it.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

static uv_timer_t timer;
static volatile sig_atomic_t caught;

static void on_signal(int number) {
  caught++;
}

static void say(uv_timer_t *fired) {
  printf("%s\n", (const char *)fired->data);
}

static void run_own_loop(const char *text) {
  uv_loop_t loop;
  uv_timer_t once = {.data = (void *)text};
  uv_loop_init(&loop);
  uv_timer_init(&loop, &once);
  uv_timer_start(&once, say, 1, 0);
  printf("uv_run gave %d\n", uv_run(&loop, UV_RUN_DEFAULT));
  uv_close((uv_handle_t *)&once, NULL);
  uv_run(&loop, UV_RUN_NOWAIT);
  printf("uv_loop_close gave %d\n", uv_loop_close(&loop));
}

static void reap(const char *what, pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  printf("%s: %#x\n", what, status);
}

static void children(void) {
  pid_t child = fork();
  if (!child) {
    run_own_loop("a loop in a fork");
    // As a daemon does.
    if (getuid() == 0 && setuid(65534) != 0) _exit(1);
    closefrom(3);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    run_own_loop("a loop after setuid, with every descriptor closed");
    execlp("sh", "sh", "-c", "exit 3", NULL);
  }
  reap("fork and exec", child);
  posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-c", "kill -TERM $$", NULL}, environ);
  reap("posix_spawn", child);
}

static void errors(void) {
  struct epoll_event event;
  errno = E2BIG;
  int epoll_fd = epoll_create1(0), ready = epoll_wait(epoll_fd, &event, 1, 1);
  printf("descriptor %d, ready %d, errno %d\n", epoll_fd, ready, errno);
  ready = epoll_wait(-1, &event, 1, 0);
  printf("a bad descriptor: %d, errno %d\n", ready, errno);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
  ualarm(20000, 0);
  ready = epoll_wait(epoll_fd, &event, 1, 5000);
  printf("interrupted: %d, errno %d, caught %d\n", ready, errno, caught);
}

static void work(uv_work_t *request) {
  uv_sleep(30);
}

static void worked(uv_work_t *request, int status) {
  static int done, cancelled;
  cancelled += status == UV_ECANCELED;
  if (++done == 6)
    printf("%d of 6 cancelled, and the callback is %s\n", cancelled,
           request->work_cb == work ? "ours" : "another");
}

static void inside_loop(uv_timer_t *unused) {
  static uv_work_t requests[6];
  errors();
  children();
  for (int count = 0; count < 40; count++) run_own_loop("a nested loop");
  for (int index = 0; index < 6; index++) uv_queue_work(timer.loop, &requests[index], work, worked);
  printf("uv_cancel gave %d\n", uv_cancel((uv_req_t *)&requests[5]));
  errno = EXDEV;
}

static void after_timers(uv_prepare_t *prepare) {
  if (uv_is_active((uv_handle_t *)&timer)) return;
  printf("errno between phases: %d\n", errno);
  uv_prepare_stop(prepare);
}

int main(void) {
  static uv_prepare_t prepare;
  setlinebuf(stdout);
  uv_timer_init(uv_default_loop(), &timer);
  uv_timer_start(&timer, inside_loop, 5, 0);
  uv_prepare_init(uv_default_loop(), &prepare);
  uv_prepare_start(&prepare, after_timers);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
