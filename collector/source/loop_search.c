#include "collector/source/loop_search.h"

#include <sys/stat.h>

#include "collector/proc/procfs.h"
#include "collector/source/lookout.h"
#include "collector/tracee/adoption.h"
#include "trace/each.h"

#define PERIOD_NS (40 * NS_PER_MS)

// A thread makes its loop as it starts, so it is searched a few times, ever less often. The first thread may
// take any time.
enum { ATTEMPTS = 4, FIRST_THREADS_ATTEMPTS = 16 };

struct searched {
  int attempts;
  int64_t due_ns;
};

struct loop_search loop_search_new(void) {
  return (struct loop_search){.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free), .ran = true};
}

void loop_search_clear(struct loop_search *search) {
  g_hash_table_unref(search->threads);
}

// A folder of threads has a link for each, and two more.
static size_t count_threads(pid_t pid) {
  char path[32];
  struct stat folder;
  g_snprintf(path, sizeof path, "/proc/%d/task", pid);
  return stat(path, &folder) == 0 ? folder.st_nlink : 0;
}

static void list_threads(struct loop_search *search, pid_t pid) {
  g_autoptr(GHashTable) before = search->threads;
  g_autoptr(GArray) tids = procfs_list(TRACEE_MAX_THREADS, "%d/task", pid);
  search->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  search->thread_due_ns = 0;
  EACH (int, tid, tids) {
    void *searched;
    if (!g_hash_table_steal_extended(before, GINT_TO_POINTER(*tid), NULL, &searched))
      searched = g_new0(struct searched, 1);
    g_hash_table_insert(search->threads, GINT_TO_POINTER(*tid), searched);
  }
}

static bool is_taken(const struct tracee *tracee, uint64_t loop) {
  EACH_VALUE(struct thread, thread, tracee_threads(tracee)) {
    if (thread_loop(thread)->address == loop) return true;
  }
  return false;
}

// True once the thread has a loop.
static bool search_thread(struct tracee *tracee, pid_t tid) {
  const struct loaded_libuv *uv = tracee_libuv(tracee);
  const struct thread *known = tracee_find_thread(tracee, tid);
  if (known && thread_loop(known)->address) return true;
  uint64_t loop = tid == tracee_pid(tracee) ? lookout_find_default(uv->proc, uv->code->run_start + uv->bias)
                                            : lookout_find_on_stack(uv->proc, tid);
  struct loop_facts facts;
  struct thread *thread = loop && !is_taken(tracee, loop) && libuv_read_loop(uv, loop, &facts)
                              ? tracee_thread(tracee, tid)
                              : NULL;
  if (thread) adoption_take_unseen(thread, &facts);
  return thread != NULL;
}

static void search_threads(struct loop_search *search, struct tracee *tracee, bool first_only, int64_t ns) {
  GHashTableIter each;
  void *key;
  g_hash_table_iter_init(&each, search->threads);
  search->thread_due_ns = INT64_MAX;
  for (struct searched *searched; g_hash_table_iter_next(&each, &key, (void **)&searched);) {
    pid_t tid = GPOINTER_TO_INT(key);
    bool first = tid == tracee_pid(tracee);
    if (ns >= searched->due_ns && (first || !first_only)) {
      bool done =
          search_thread(tracee, tid) || ++searched->attempts == (first ? FIRST_THREADS_ATTEMPTS : ATTEMPTS);
      searched->due_ns = done ? INT64_MAX : ns + (PERIOD_NS << (searched->attempts - 1));
    }
    search->thread_due_ns = MIN(search->thread_due_ns, searched->due_ns);
  }
}

void loop_search_update(struct loop_search *search, struct tracee *tracee, bool first_only, int64_t ns) {
  if (ns < search->due_ns || !tracee_libuv(tracee)->code) return;
  search->due_ns = ns + PERIOD_NS;
  size_t count = search->ran ? count_threads(tracee_pid(tracee)) : search->thread_count;
  if (count != search->thread_count) list_threads(search, tracee_pid(tracee));
  search->thread_count = count;
  search->ran = false;
  if (ns >= search->thread_due_ns) search_threads(search, tracee, first_only, ns);
}
