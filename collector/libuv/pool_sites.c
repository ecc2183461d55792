// Finds the threadpool's code by following references from public functions: uv_fs_fsync leads to the
// function that submits work, that to the pool's start-up and its workers, and uv_loop_init to the one that
// calls back.
#include "collector/libuv/layout.h"
#include "collector/libuv/sites_finder.h"

enum { CANCELLED = -125, LOWEST_ADDRESS = 4096 };

static bool leaves(const struct code *code, const struct instruction *instruction) {
  bool outside = instruction->target < code->start || instruction->target >= code->end;
  return instruction->control == CONTROL_CALL ||
         (instruction->control == CONTROL_JUMP && instruction->target && outside);
}

// The next call or tail call from `index` on, or code->count.
static size_t next_call(const struct code *code, size_t index) {
  while (index < code->count && !leaves(code, &code->at[index])) index++;
  return index;
}

// The first function that `from` takes the address of and that passes the test. With `depth`, the functions
// that it calls or refers to are searched too.
static struct code *find_referenced(struct image *image, const struct code *from,
                                    bool (*test)(const struct code *), int depth) {
  for (int level = 0; level <= !!depth; level++) {
    for (size_t index = 0; index < from->count; index++) {
      const struct instruction *instruction = &from->at[index];
      bool calls = level && leaves(from, instruction) && !instruction->through_slot;
      uint64_t address = calls                  ? instruction->target
                         : instruction->fetches ? code_word(image, instruction->constant)
                                                : instruction->constant;
      g_autoptr(code_t) code =
          address >= LOWEST_ADDRESS ? code_read(image, address, REGISTER_FIRST_ARGUMENT) : NULL;
      if (code && !level && test(code)) return g_steal_pointer(&code);
      struct code *found = code && level ? find_referenced(image, code, test, depth - 1) : NULL;
      if (found) return found;
    }
  }
  return NULL;
}

// A worker calls an item's function, and then locks the item's loop. Returns that first call, or code->count.
static size_t work_call(const struct code *code) {
  for (size_t call = 0; (call = code_next_computed_call(code, call)) < code->count; call++)
    for (const struct instruction *each = &code->at[call]; ++each < &code->at[next_call(code, call + 1)];)
      if (!each->access_size &&
          (each->displacement == UV_LOOP_WORK_MUTEX || each->constant == UV_LOOP_WORK_MUTEX))
        return call;
  return code->count;
}

static bool is_worker(const struct code *code) {
  return work_call(code) < code->count;
}

static bool calls_back(const struct code *code) {
  bool cancels = false;
  for (size_t index = 0; index < code->count; index++)
    cancels |= (int32_t)code->at[index].constant == CANCELLED;
  return cancels && code_has_computed_call(code);
}

// uv__work_submit is the callee that is handed the request's item, as its second argument.
static struct code *find_submit(struct image *image) {
  g_autoptr(code_t) fsync = code_read_symbol(image, "uv_fs_fsync", REGISTER_SECOND_ARGUMENT);
  for (size_t index = 0; fsync && index < fsync->count; index++) {
    const struct instruction *call = &fsync->at[index];
    if (leaves(fsync, call) && !call->through_slot &&
        fsync->before[index].held[REGISTER_SECOND_ARGUMENT] == UV_FS_ITEM)
      return code_read(image, call->target, REGISTER_SECOND_ARGUMENT);
  }
  return NULL;
}

// Submitting calls uv_once, fills the item in, and then takes the queue's lock, or goes on to the function
// that does.
static bool add_submit(struct libuv *libuv, const struct code *code, int item) {
  size_t once = next_call(code, 0), lock = next_call(code, once + 1);
  if (lock >= code->count) return false;
  bool filled = false;
  for (size_t index = 0; index < lock; index++)
    filled |= code->at[index].stores && code_field(code, index) == item;
  const struct instruction *call = &code->at[lock];
  if (!filled || !call->redirectable) return false;
  const int32_t *held = code->before[lock].held;
  register_set usable = CALLEE_SAVED_REGISTERS | REGISTER_BIT(REGISTER_FIRST_ARGUMENT);
  for (int reg = 0; reg < REGISTER_COUNT; reg++) {
    if (!(usable & REGISTER_BIT(reg)) || held[reg] == CODE_UNKNOWN) continue;
    struct site *site = add_site(libuv, SITE_SUBMIT, call);
    if (!site) return false;
    site->item_register = arch_register_encoding(reg);
    site->item_offset = (int16_t)(item - held[reg]);
    return true;
  }
  return false;
}

// uv_queue_work has a copy of its own, unless it calls the other.
static bool add_queue_work(struct libuv *libuv, uint64_t submit) {
  g_autoptr(code_t) code = code_read_symbol(libuv->image, "uv_queue_work", REGISTER_SECOND_ARGUMENT);
  if (!code) return false;
  size_t call = next_call(code, 0);
  return (call < code->count && code->at[call].target == submit) || add_submit(libuv, code, UV_WORK_ITEM);
}

static bool writes_to(const struct code *code, uint64_t address) {
  for (const struct instruction *each = code->at; each < code->at + code->count; each++)
    if (each->stores &&
        (each->constant == address || (each->pair && each->constant + each->access_size == address)))
      return true;
  return false;
}

// A worker changes its other counters, but only reads the pool's size.
static void note_global(struct libuv *libuv, const struct code *worker, uint64_t address, size_t size) {
  if (size == sizeof(uint32_t) && !writes_to(worker, address)) libuv->pool_size = address;
  for (size_t other = 0; other < libuv->global_count; other++)
    if (libuv->globals[other] == address) return;
  if (libuv->global_count < LIBUV_MAX_GLOBALS) libuv->globals[libuv->global_count++] = address;
}

static void note_globals(struct libuv *libuv, const struct code *worker) {
  for (const struct instruction *each = worker->at; each < worker->at + worker->count; each++) {
    if (each->constant < LOWEST_ADDRESS) continue;
    note_global(libuv, worker, each->constant, each->access_size);
    if (each->pair) note_global(libuv, worker, each->constant + each->access_size, each->access_size);
  }
}

static bool add_worker(struct libuv *libuv, const struct code *worker) {
  size_t work = work_call(worker);
  size_t after = next_call(worker, work + 1);
  libuv->work_return = worker->at[work].address + worker->at[work].size;
  note_globals(libuv, worker);
  return after < worker->count && add_site(libuv, SITE_STARTED, &worker->at[work]) &&
         add_site(libuv, SITE_FINISHED, &worker->at[after]);
}

bool find_pool_sites(struct libuv *libuv) {
  struct image *image = libuv->image;
  g_autoptr(code_t) submit = find_submit(image);
  g_autoptr(code_t) loop_init = code_read_symbol(image, "uv_loop_init", REGISTER_FIRST_ARGUMENT);
  if (!submit || !loop_init) return false;
  g_autoptr(code_t) worker = find_referenced(image, submit, is_worker, 2);
  g_autoptr(code_t) done = find_referenced(image, loop_init, calls_back, 0);
  if (!worker || !done) return false;
  for (size_t index = 0; (index = code_next_computed_call(done, index)) < done->count; index++)
    if (!add_site(libuv, SITE_CALLED_BACK, &done->at[index])) return false;
  return add_worker(libuv, worker) && add_submit(libuv, submit, 0) && add_queue_work(libuv, submit->start);
}
