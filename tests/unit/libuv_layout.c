// The offsets that every source uses, against the header of the libuv that we build with.
#include <criterion/criterion.h>
#include <uv.h>

#include "collector/libuv/layout.h"

#define AT(type, field, offset) cr_expect_eq(offsetof(type, field), offset, #type "." #field)

Test(libuv_layout, offsets_are_those_of_uv_h) {
  size_t shift = sizeof(uv_mutex_t) - 40;
  cr_expect_eq(shift, EVENT_MUTEX_EXCESS);
  AT(uv_loop_t, active_handles, UV_LOOP_HANDLES);
  AT(uv_loop_t, handle_queue, UV_LOOP_HANDLE_QUEUE);
  AT(uv_loop_t, active_reqs, UV_LOOP_REQUESTS);
  AT(uv_loop_t, internal_fields, UV_LOOP_INTERNAL);
  AT(uv_loop_t, backend_fd, UV_LOOP_BACKEND_FD);
  AT(uv_loop_t, pending_queue, UV_LOOP_PENDING);
  AT(uv_loop_t, watcher_queue, UV_LOOP_WATCHER_QUEUE);
  AT(uv_loop_t, watchers, UV_LOOP_WATCHERS);
  AT(uv_loop_t, nwatchers, UV_LOOP_WATCHER_CAPACITY);
  AT(uv_loop_t, nfds, UV_LOOP_WATCHED);
  AT(uv_loop_t, wq_mutex, UV_LOOP_WORK_MUTEX);
  AT(uv_loop_t, wq_async.loop, UV_LOOP_SELF + shift);
  AT(uv_loop_t, closing_handles, UV_LOOP_CLOSING + shift);
  AT(uv_loop_t, prepare_handles, UV_LOOP_PREPARE + shift);
  AT(uv_loop_t, check_handles, UV_LOOP_CHECK + shift);
  AT(uv_loop_t, idle_handles, UV_LOOP_IDLE + shift);
  AT(uv_loop_t, timer_heap.min, UV_LOOP_TIMER_HEAP + shift);
  AT(uv_loop_t, timer_heap.nelts, UV_LOOP_TIMERS + shift);
  AT(uv_loop_t, time, UV_LOOP_TIME + shift);
  cr_expect_eq(sizeof(uv_loop_t), UV_LOOP_SIZE + shift);
  AT(uv_handle_t, next_closing, UV_HANDLE_NEXT_CLOSING);
  AT(uv_timer_t, timeout, UV_TIMER_DUE);
  cr_expect_eq(offsetof(uv_timer_t, timer_cb) + sizeof(uv_timer_cb), UV_TIMER_HEAP_NODE);
  AT(struct uv__work, loop, UV_ITEM_LOOP);
  AT(struct uv__work, wq, UV_ITEM_NODE);
  AT(uv_req_t, type, UV_REQUEST_TYPE);
  AT(uv_fs_t, fs_type, UV_FS_TYPE);
  AT(uv_fs_t, path, UV_FS_PATH);
  AT(uv_fs_t, work_req, UV_FS_ITEM);
  AT(uv_work_t, loop, UV_REQUEST_LOOP);
  AT(uv_work_t, work_cb, UV_WORK_CALLBACK);
  AT(uv_work_t, work_req, UV_WORK_ITEM);
  AT(uv_getaddrinfo_t, hostname, UV_LOOKUP_HOST);
  AT(uv_getaddrinfo_t, work_req, UV_LOOKUP_ITEM);
  AT(uv_getnameinfo_t, work_req, UV_LOOKUP_ITEM);
  AT(uv_random_t, work_req, UV_RANDOM_ITEM);
  cr_expect((int)UV_FS == REQUEST_FS && (int)UV_WORK == REQUEST_WORK && (int)UV_RANDOM == REQUEST_RANDOM);
}
