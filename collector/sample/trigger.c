#include "collector/sample/trigger.h"

#include "collector/libuv/handles.h"

// A function saves its caller's registers in its frame, and libuv keeps the handle in one of
// them. A slot that is not such a register may hold an older handle, so the frames vote.
enum {
  FRAMES_SEARCHED = 6,
  SAVED_WORDS = SAVED_REGISTERS_BYTES / WORD_BYTES,
  MAX_CANDIDATES = FRAMES_SEARCHED * SAVED_WORDS
};

struct ballot {
  size_t count;
  struct candidate {
    uint64_t pointer;
    struct libuv_handle handle;  // its address is 0 if the pointer leads to none
  } candidates[MAX_CANDIDATES];
};

static void vote(struct ballot *ballot, const struct loaded_libuv *uv, uint64_t loop, uint64_t pointer) {
  struct candidate *candidate = &ballot->candidates[ballot->count], *same = ballot->candidates;
  while (same < candidate && same->pointer != pointer) same++;
  ballot->count++;
  *candidate = same < candidate ? *same : (struct candidate){.pointer = pointer};
  if (same == candidate && !libuv_find_handle(uv, loop, pointer, &candidate->handle))
    candidate->handle.address = 0;
}

// NULL on a tie.
static const struct libuv_handle *winner(const struct ballot *ballot) {
  const struct libuv_handle *best = NULL;
  size_t most = 0;
  bool tied = false;
  for (size_t index = 0; index < ballot->count; index++) {
    const struct libuv_handle *handle = &ballot->candidates[index].handle;
    size_t votes = 0;
    for (size_t other = 0; handle->address && other < ballot->count; other++)
      votes += ballot->candidates[other].handle.address == handle->address;
    if (!votes || votes < most || (best && best->address == handle->address)) continue;
    tied = votes == most;
    best = handle;
    most = votes;
  }
  return tied ? NULL : best;
}

static char *describe_descriptor(const struct libuv_handle *handle, pid_t pid, struct peer_cache *peers) {
  uint64_t inode = handle->type == UV_TTY ? 0 : sockets_inode_of(pid, handle->fd);
  const struct inet_socket *socket = inode ? peer_cache_find(peers, pid, handle->fd, inode, false) : NULL;
  char text[ENDPOINT_TEXT_SIZE];
  if (socket && (socket->listens || !socket->remote.port))
    return g_strdup_printf("its %s at :%u", socket->listens ? "listener" : "socket", socket->local.port);
  if (socket)
    return g_strdup_printf("its connection at :%u with %s", socket->local.port,
                           endpoint_text(&socket->remote, true, text));
  return handle->type == UV_TCP || handle->type == UV_UDP ? NULL
                                                          : g_strdup_printf("descriptor %d", handle->fd);
}

static char *describe(const struct libuv_handle *handle, pid_t pid, struct peer_cache *peers) {
  static const char *const names[UV_HANDLE_TYPE_MAX] = {[UV_TIMER] = "a timer",
                                                        [UV_SIGNAL] = "a signal",
                                                        [UV_ASYNC] = "a wake-up from another thread",
                                                        [UV_FS_EVENT] = "a change to a file",
                                                        [UV_FS_POLL] = "a change to a file"};
  if (handle->is_pool_signal) return g_strdup("finished threadpool work");
  if (handle->child) return g_strdup_printf("the exit of its child, pid %d", handle->child);
  return handle->fd >= 0 ? describe_descriptor(handle, pid, peers) : g_strdup(names[handle->type]);
}

char *trigger_describe(const struct loaded_libuv *uv, uint64_t loop, const struct stack *stack,
                       const struct snapshot *snapshot, size_t run, struct peer_cache *peers) {
  enum phase phase = libuv_phase_at(uv->code, stack->addresses[run] - uv->bias);
  if (phase == PHASE_TIMERS) return g_strdup("a timer");
  if (phase != PHASE_POLL) return NULL;
  struct ballot ballot = {0};
  uint64_t base = snapshot->registers[REGISTER_SP];
  // The first frame under uv_run is the poll itself, which saves only uv_run's registers.
  for (size_t index = run - 1, searched = 0; index && index < run && searched < FRAMES_SEARCHED; index--) {
    uint64_t top = stack->stack_pointers[index], bottom = stack->stack_pointers[index - 1];
    if (top <= bottom || top == stack->stack_pointers[run] || bottom < base ||
        top - base > snapshot->stack_size)
      continue;
    searched++;
    uint64_t end = MIN(top, stack->kept_at[index] + SAVED_REGISTERS_BYTES);
    for (uint64_t word, address = MAX(bottom, stack->kept_at[index]); address + WORD_BYTES <= end;
         address += WORD_BYTES) {
      memcpy(&word, snapshot->stack + (address - base), sizeof word);
      if (word >= 4096 && word % WORD_BYTES == 0 && word != loop) vote(&ballot, uv, loop, word);
    }
  }
  const struct libuv_handle *handle = winner(&ballot);
  return handle ? describe(handle, proc_pid(uv->proc), peers) : NULL;
}
