#include "collector/tracee/holdings.h"

#include "collector/libuv/handles.h"
#include "collector/proc/procfs.h"
#include "collector/proc/secrets.h"
#include "collector/proc/sockets.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/thread.h"

enum { MAX_DESCRIPTORS = 100000, MAX_OF_A_KIND = 20, MAX_CHILDREN = 200, DESCRIPTOR_KINDS_NAMED = 3 };

struct look {
  struct tracee *tracee;
  GHashTable *sockets, *listening_ports;  // NULL until a socket is met
  struct holdings totals;
  GHashTable *groups;  // of struct handle by name, for one kind in one loop
};

static const struct inet_socket *find_socket(struct look *look, pid_t pid, uint64_t inode) {
  if (inode && !look->sockets) {
    look->sockets = sockets_list_all(pid);
    look->listening_ports = g_hash_table_new(NULL, NULL);
    EACH_VALUE(struct inet_socket, socket, look->sockets)
    if (socket->listens) g_hash_table_add(look->listening_ports, GUINT_TO_POINTER(socket->local.port));
  }
  return inode ? sockets_find(look->sockets, inode) : NULL;
}

static void end_look(struct look *look) {
  g_clear_pointer(&look->sockets, g_hash_table_unref);
  g_clear_pointer(&look->listening_ports, g_hash_table_unref);
}

// A client's port is of no interest, and would make each of its connections a group.
static char *name_socket(const struct look *look, const struct inet_socket *socket) {
  char text[ENDPOINT_TEXT_SIZE];
  if (socket->listens) return g_strdup(endpoint_text(&socket->local, true, text));
  if (g_hash_table_contains(look->listening_ports, GUINT_TO_POINTER(socket->local.port)))
    return g_strdup_printf("from %s at :%u", endpoint_text(&socket->remote, false, text), socket->local.port);
  return g_strconcat("to ", endpoint_text(&socket->remote, true, text), NULL);
}

static struct handle handle_new(enum handle_kind kind) {
  return (struct handle){.kind = kind,
                         .count = 1,
                         .waiting = UNMEASURED,
                         .unsent_bytes = UNMEASURED,
                         .silent_ns = UNMEASURED,
                         .period_ns = UNMEASURED};
}

static void merge(struct handle *group, const struct handle *more) {
  group->count += more->count;
  if (more->unsent_bytes != UNMEASURED)
    group->unsent_bytes = MAX(group->unsent_bytes, 0) + more->unsent_bytes;
  if (more->waiting != UNMEASURED) group->waiting = MAX(group->waiting, 0) + more->waiting;
  group->silent_ns = MIN(group->silent_ns, more->silent_ns);
}

// Takes the name.
static void add(GHashTable *groups, char *name, struct handle handle) {
  struct handle *group = g_hash_table_lookup(groups, name);
  handle.name = name;
  if (!group) {
    g_hash_table_insert(groups, name, g_memdup2(&handle, sizeof handle));
    return;
  }
  merge(group, &handle);
  g_free(name);
}

static GHashTable *groups_new(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

// `queued_bytes` is what the program itself holds for it.
static void add_descriptor(struct look *look, int fd, int64_t queued_bytes, bool keeps_alive) {
  const struct inet_socket *socket =
      find_socket(look, look->tracee->pid, sockets_inode_of(look->tracee->pid, fd));
  struct handle handle = handle_new(socket && socket->listens ? HANDLE_LISTENER : HANDLE_CONNECTION);
  if (socket && socket->listens) {
    handle.waiting = socket->unread;
  } else {
    look->totals.connections += socket != NULL;
    look->totals.unsent_bytes += queued_bytes;
    handle.unsent_bytes = queued_bytes + (socket ? socket->unsent : 0);
    handle.silent_ns = socket ? socket->silent_ns : UNMEASURED;
  }
  if (socket ? !keeps_alive && !queued_bytes : !queued_bytes) return;
  char *name =
      socket ? name_socket(look, socket) : g_strdup_printf("on descriptor %d, a pipe or local socket", fd);
  if (queued_bytes > look->totals.fullest_unsent_bytes) {
    look->totals.fullest_unsent_bytes = queued_bytes;
    look->totals.fullest_fd = fd;
    g_snprintf(look->totals.fullest_peer, sizeof look->totals.fullest_peer, "the connection %s", name);
  }
  add(look->groups, name, handle);
}

static void add_streams(struct look *look, const struct thread *thread) {
  const struct runtime *runtime = look->tracee->identity.runtime;
  g_autoptr(GArray) handles = libuv_list_handles(tracee_libuv(look->tracee), thread->facts.address);
  EACH (struct libuv_handle, handle, handles) {
    if (handle->fd < 0 || (handle->type != UV_TCP && handle->type != UV_POLL && !handle->unsent_bytes))
      continue;
    int64_t bytes = (int64_t)MIN(handle->unsent_bytes, INT64_C(1) << 40);
    int64_t buffered =
        bytes && runtime->unsent_bytes ? runtime->unsent_bytes(look->tracee->walker, handle->address) : 0;
    add_descriptor(look, handle->fd, MAX(bytes, buffered), handle->referenced);
  }
}

static void add_all_sockets(struct look *look) {
  g_autoptr(GArray) descriptors = procfs_list(MAX_DESCRIPTORS, "%d/fd", look->tracee->pid);
  EACH (int, fd, descriptors) add_descriptor(look, *fd, 0, true);
}

static void add_children(struct look *look, const struct thread *thread) {
  g_autoptr(GArray) children = procfs_thread_children(look->tracee->pid, thread->tid);
  g_array_set_size(children, MIN(children->len, MAX_CHILDREN));
  EACH (int, child, children) {
    g_autofree char *command = procfs_command(*child);
    if (command[0]) add(look->groups, g_steal_pointer(&command), handle_new(HANDLE_CHILD));
  }
}

static void add_timers(struct look *look, const struct thread *thread, GArray *handles) {
  struct tracee *tracee = look->tracee;
  g_autoptr(GArray) timers = g_array_new(FALSE, FALSE, sizeof(struct script_timer));
  if (!tracee->identity.runtime->list_timers ||
      !tracee->identity.runtime->list_timers(tracee->walker, thread->facts.address, timers))
    return;
  look->totals.timers = MAX(look->totals.timers, 0);
  EACH (struct script_timer, timer, timers) {
    struct handle handle = handle_new(HANDLE_TIMER);
    handle.callback =
        timer->callback.kind == FRAME_UNREADABLE ? 0 : rows_write_frame(tracee->rows, &timer->callback);
    handle.count = timer->count;
    handle.period_ns = timer->period_ns;
    handle.repeats = timer->repeats;
    g_array_append_val(handles, handle);
    look->totals.timers += timer->count;
  }
}

static int most_telling_first(const void *left, const void *right) {
  const struct handle *first = left, *second = right;
  if (first->kind != second->kind) return (int)first->kind - (int)second->kind;
  if (first->unsent_bytes != second->unsent_bytes) return first->unsent_bytes < second->unsent_bytes ? 1 : -1;
  return first->count != second->count ? second->count - first->count : strcmp(first->name, second->name);
}

static GArray *sorted(GHashTable *groups) {
  GArray *handles = g_array_new(FALSE, FALSE, sizeof(struct handle));
  EACH_VALUE(struct handle, group, groups) g_array_append_val(handles, *group);
  g_array_sort(handles, most_telling_first);
  return handles;
}

// Past a number of each kind, the rest become one.
static void shorten(GArray *handles) {
  static const char *const others[] = {[HANDLE_LISTENER] = "other addresses",
                                       [HANDLE_CONNECTION] = "with other peers",
                                       [HANDLE_CHILD] = "other commands"};
  struct handle *all = (struct handle *)handles->data;
  guint kept = 0;
  for (guint index = 0, of_kind = 0; index < handles->len; index++) {
    of_kind = kept && all[kept - 1].kind == all[index].kind ? of_kind + 1 : 1;
    if (of_kind <= MAX_OF_A_KIND) {
      all[kept++] = all[index];
    } else {
      merge(&all[kept - 1], &all[index]);
      all[kept - 1].name = others[all[index].kind];
    }
  }
  g_array_set_size(handles, kept);
}

static void look_at_loop(struct look *look, struct thread *thread, bool *has_sockets, int64_t ns) {
  g_autoptr(GHashTable) groups = look->groups = groups_new();
  if (thread->facts.address) add_streams(look, thread);
  // Without libuv, nothing says which loop a socket belongs to.
  if (!thread->facts.address && !*has_sockets) add_all_sockets(look);
  *has_sockets = true;
  add_children(look, thread);
  g_autoptr(GArray) handles = sorted(groups);
  shorten(handles);
  add_timers(look, thread, handles);
  rows_write_handles(look->tracee->rows, thread_loop_id(thread), ns, handles);
}

struct holdings holdings_take(struct tracee *tracee, int64_t ns) {
  struct look look = {.tracee = tracee, .totals.timers = UNMEASURED};
  bool has_sockets = false;
  TRACEE_EACH_THREAD(tracee, thread) if (!thread->ignored) look_at_loop(&look, thread, &has_sockets, ns);
  end_look(&look);
  if (!has_sockets) look.totals.connections = UNMEASURED;
  if (!has_sockets || !tracee_libuv(tracee)->code) look.totals.unsent_bytes = UNMEASURED;
  return look.totals;
}

static char *name_descriptor(struct look *look, pid_t pid, const char *link) {
  uint64_t inode = sockets_inode(link);
  const struct inet_socket *socket = find_socket(look, pid, inode);
  if (!socket && link[0] == '/') {
    g_autofree char *path = secrets_masked_path(link);
    return g_strconcat("on ", path, NULL);
  }
  if (!socket)
    return g_strdup(inode                             ? "on other sockets"
                    : g_str_has_prefix(link, "pipe:") ? "on pipes"
                                                      : "of other kinds");
  if (socket->listens) return g_strdup("listening");
  g_autofree char *name = name_socket(look, socket);
  return g_strconcat("on connections ", name, socket->closed_by_peer ? " that the peer has closed" : NULL,
                     NULL);
}

char *holdings_describe_descriptors(pid_t pid) {
  struct look look = {0};
  g_autoptr(GHashTable) groups = groups_new(), folders = groups_new();
  g_autoptr(GArray) descriptors = procfs_list(MAX_DESCRIPTORS, "%d/fd", pid);
  EACH (int, fd, descriptors) {
    g_autofree char *link = procfs_link("%d/fd/%d", pid, *fd);
    if (!link) continue;
    char *name = name_descriptor(&look, pid, link), *slash = link[0] == '/' ? strrchr(name, '/') : NULL;
    add(folders,
        slash ? g_strdup_printf("on files in%.*s", (int)(slash + 1 - name) - 2, name + 2) : g_strdup(name),
        handle_new(HANDLE_CONNECTION));
    add(groups, name, handle_new(HANDLE_CONNECTION));
  }
  end_look(&look);
  g_autoptr(GArray) by_name = sorted(groups), by_folder = sorted(folders);
  if (!by_name->len) return NULL;
  // Files that are each open once, as uploads are, show only by their folder.
  const GArray *kinds =
      2 * g_array_index(by_name, struct handle, 0).count < g_array_index(by_folder, struct handle, 0).count
          ? by_folder
          : by_name;
  GString *text = g_string_new(NULL);
  for (guint index = 0; index < MIN(kinds->len, DESCRIPTOR_KINDS_NAMED); index++)
    g_string_append_printf(text, "%s%d %s", index ? ", " : "",
                           g_array_index(kinds, struct handle, index).count,
                           g_array_index(kinds, struct handle, index).name);
  return g_string_free(text, FALSE);
}
