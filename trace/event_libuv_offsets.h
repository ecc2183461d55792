// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where libuv keeps things. These hold from libuv 1.44 on, with glibc and musl; a unit test checks them
// against uv.h.
#pragma once

enum {
  UV_LOOP_HANDLES = 8,
  UV_LOOP_HANDLE_QUEUE = 16,
  UV_LOOP_REQUESTS = 32,
  UV_LOOP_INTERNAL = 40,
  UV_LOOP_BACKEND_FD = 64,
  UV_LOOP_PENDING = 72,
  UV_LOOP_WATCHER_QUEUE = 88,
  UV_LOOP_WATCHERS = 104,
  UV_LOOP_WATCHER_CAPACITY = 112,
  UV_LOOP_WATCHED = 116,
  UV_LOOP_WORK_MUTEX = 136,
  // From here on, add the loop's shift: what its C library's mutex has over 40 bytes.
  UV_LOOP_SELF = 184,  // wq_async.loop
  UV_LOOP_CLOSING = 360,
  UV_LOOP_PREPARE = 384,
  UV_LOOP_CHECK = 400,
  UV_LOOP_IDLE = 416,
  UV_LOOP_TIMER_HEAP = 520,
  UV_LOOP_TIMERS = 528,
  UV_LOOP_TIME = 544,
  UV_LOOP_SIZE = 848,
  // The loop's internal fields, which uv.h does not show. Before 1.45 they hold no counts.
  UV_INTERNAL_ITERATIONS = 8,
  UV_INTERNAL_EVENTS = 16,
  UV_INTERNAL_WAIT_START = 136,  // the idle time follows it
  UV_INTERNAL_WAIT_START_BEFORE_1_45 = 8,
  UV_HANDLE_NEXT_CLOSING = 80,
  UV_TIMER_HEAP_NODE = 104,
  UV_TIMER_DUE = 128,
  UV_ITEM_LOOP = 16,
  UV_ITEM_NODE = 24,
  UV_REQUEST_TYPE = 8,
  UV_REQUEST_LOOP = 64,
  UV_FS_TYPE = 64,
  UV_FS_PATH = 104,
  UV_WORK_CALLBACK = 72,
  UV_LOOKUP_HOST = 128,
  // Where each kind of request keeps its item.
  UV_LOOKUP_ITEM = 72,
  UV_WORK_ITEM = 88,
  UV_RANDOM_ITEM = 104,
  UV_FS_ITEM = 336,
  // Node's ThreadPoolWork holds a vtable and an environment, then its uv_work_t.
  NODE_WORK_REQUEST = 16,
};
