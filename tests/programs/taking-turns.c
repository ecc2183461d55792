// Two threads take turns at one epoll descriptor, as those of Go and Tokio do, until a while after "go"
// exists.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static int epoll_fd;
static sem_t turns[2];

static void *take_turns(void *number) {
  for (int left = 4; left; left -= access("go", F_OK) == 0) {
    sem_wait(&turns[(long)number]);
    epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, 100);
    sem_post(&turns[!number]);
  }
  _exit(0);
}

int main(void) {
  epoll_fd = epoll_create1(0);
  sem_init(&turns[0], 0, 1);
  sem_init(&turns[1], 0, 0);
  fclose(fopen("ready", "w"));
  pthread_create(&(pthread_t){0}, NULL, take_turns, (void *)1);
  take_turns(NULL);
}
