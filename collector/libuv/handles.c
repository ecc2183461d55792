#include "collector/libuv/handles.h"

#include "collector/libuv/layout.h"
#include "trace/each.h"

enum { MAX_HANDLES = 200000, FLAG_ACTIVE = 4, FLAG_REFERENCED = 8 };

static bool read_any(const struct loaded_libuv *uv, uint64_t loop, uint64_t address, union uv_any_handle *any,
                     struct libuv_handle *handle) {
  memset(any, 0, sizeof *any);
  if (proc_read_some(uv->proc, address, any, sizeof *any) < sizeof any->handle ||
      (uint64_t)any->handle.loop != loop)
    return false;
  unsigned type = any->handle.type;
  if (!type || type >= UV_HANDLE_TYPE_MAX) return false;
  bool stream = type == UV_TCP || type == UV_NAMED_PIPE || type == UV_TTY;
  *handle = (struct libuv_handle){
      .address = address,
      .type = type,
      .active = any->handle.flags & FLAG_ACTIVE,
      .referenced = any->handle.flags & FLAG_REFERENCED,
      .is_pool_signal = address + offsetof(uv_async_t, loop) - loop - UV_LOOP_SELF <= EVENT_MUTEX_EXCESS,
      .fd = stream            ? any->stream.io_watcher.fd
            : type == UV_UDP  ? any->udp.io_watcher.fd
            : type == UV_POLL ? any->poll.io_watcher.fd
                              : -1,
      .child = type == UV_PROCESS ? any->process.pid : 0,
      .unsent_bytes = stream ? any->stream.write_queue_size : 0};
  return true;
}

static uint64_t next_node(const union uv_any_handle *any) {
  uint64_t node;
  memcpy(&node, &any->handle.handle_queue, sizeof node);
  return node;
}

bool libuv_read_handle(const struct loaded_libuv *uv, uint64_t loop, uint64_t address,
                       struct libuv_handle *handle) {
  union uv_any_handle any;
  struct proc *proc = uv->proc;
  // Its successor in the loop's list must point back at it.
  return read_any(uv, loop, address, &any, handle) &&
         PEEK_WORD(next_node(&any) + sizeof(uint64_t)) == address + offsetof(uv_handle_t, handle_queue);
}

bool libuv_find_handle(const struct loaded_libuv *uv, uint64_t loop, uint64_t pointer,
                       struct libuv_handle *handle) {
  return libuv_read_handle(uv, loop, pointer, handle) ||
         (libuv_read_handle(uv, loop, pointer - offsetof(uv_stream_t, io_watcher), handle) &&
          handle->fd >= 0);
}

GArray *libuv_list_handles(const struct loaded_libuv *uv, uint64_t loop) {
  struct proc *proc = uv->proc;
  GArray *handles = g_array_new(FALSE, FALSE, sizeof(struct libuv_handle));
  uint64_t head = loop + UV_LOOP_HANDLE_QUEUE;
  union uv_any_handle any;
  struct libuv_handle handle;
  for (uint64_t node = PEEK_WORD(head);
       handles->len < MAX_HANDLES && node != head &&
       read_any(uv, loop, node - offsetof(uv_handle_t, handle_queue), &any, &handle);
       node = next_node(&any))
    g_array_append_val(handles, handle);
  return handles;
}

char *libuv_describe_handles(const struct loaded_libuv *uv, uint64_t loop, const GArray *handles,
                             bool in_timer) {
  struct proc *proc = uv->proc;
  unsigned counts[UV_HANDLE_TYPE_MAX] = {0}, requests = (uint32_t)PEEK_WORD(loop + UV_LOOP_REQUESTS);
  EACH (struct libuv_handle, handle, handles) {
    bool running = in_timer && handle->type == UV_TIMER && handle->referenced && !handle->active;
    in_timer &= !running;
    counts[handle->type] += handle->referenced && (handle->active || running);
  }
  GString *text = g_string_new(NULL);
  for (unsigned type = 1; type < UV_HANDLE_TYPE_MAX; type++)
    if (counts[type])
      g_string_append_printf(text, "%s%u %s", text->len ? ", " : "", counts[type], uv_handle_type_name(type));
  if (requests)
    g_string_append_printf(text, "%s%u request%s", text->len ? ", " : "", requests, requests == 1 ? "" : "s");
  if (!text->len) g_string_append(text, "nothing");
  return g_string_free(text, FALSE);
}
