// Points calls in libuv's code at the probe. A call changes only its displacement, and no function's entry is
// touched, so debuggers and uprobes can still break there. A thunk near the code makes the long jump; it
// pushes nothing, so an unwinder sees the hook as if libuv had called it.
#include <errno.h>
#include <sys/mman.h>

#include "probe/probe.h"

enum {
  PAGE = 4096,
  THUNK_SIZE = 64,
  CALL_INDIRECT = 0xff,
  JUMP = 0xe9,
  JUMP_SIZE = 5,
  SEARCH_STEP = 1 << 20,
  SEARCH_RANGE = 1 << 30,
};

static u8 *put(u8 *at, const void *bytes, size_t size) {
  memcpy(at, bytes, size);
  return at + size;
}

static u8 *put_constant(u8 *at, const char *instruction, u64 constant) {
  return put(put(at, instruction, strlen(instruction)), &constant, sizeof constant);
}

// A thunk's first word is its code's address, for indirect calls.
static void write_thunk(u8 *thunk, const struct ring_redirect *redirect) {
  u8 *at = put_constant(thunk, "", (u64)thunk + sizeof(u64));
  u64 hook;
  at = put(at, "\xf3\x0f\x1e\xfa", 4);  // endbr64
  if (redirect->kind == REDIRECT_LEAVE) {
    at = put(put(at, redirect->bytes, redirect->size), "\x89\xc7", 2);  // the pops; mov edi, eax
    hook = (u64)probe_leave;
  } else {
    if (redirect->kind == REDIRECT_SUBMIT) {  // lea rcx, [register + offset]
      u8 number = redirect->item_register;
      u8 lea[] = {(u8)(0x48 | number >> 3), 0x8d, 0x8c, (u8)(0x20 | (number & 7))};
      at = put(put(at, lea, sizeof lea), &(int){redirect->item_offset}, sizeof(int));
    }
    at = put_constant(at, "\x48\xba", redirect->target);                       // mov rdx, target
    if (redirect->bytes[0] == CALL_INDIRECT) at = put(at, "\x48\x8b\x12", 3);  // mov rdx, [rdx]
    hook = redirect->kind == REDIRECT_SUBMIT ? (u64)probe_submit : (u64)probe_phase_hooks[redirect->kind];
  }
  put(put_constant(at, "\x48\xb8", hook), "\xff\xe0", 2);  // mov rax, hook; jmp rax
}

static void write_site(const u8 *thunk, const struct ring_redirect *redirect) {
  bool leaves = redirect->kind == REDIRECT_LEAVE;
  u64 end = redirect->address + (leaves ? JUMP_SIZE : redirect->size);
  const u8 *destination = redirect->bytes[0] == CALL_INDIRECT ? thunk : thunk + sizeof(u64);
  if (leaves) *(u8 *)redirect->address = JUMP;
  put((u8 *)(end - sizeof(int)), &(int){(int)((u64)destination - end)}, sizeof(int));
}

// Below the code: above an executable is where its heap grows.
static u8 *map_near(u64 address) {
  for (u64 distance = SEARCH_STEP; distance < SEARCH_RANGE && distance < address; distance += SEARCH_STEP) {
    void *wanted = (void *)((address - distance) & -(u64)PAGE);
    void *page =
        mmap(wanted, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (page == wanted) return page;
    if (page != MAP_FAILED) munmap(page, PAGE);
  }
  return NULL;
}

int probe_redirect(const struct ring_plan *plan) {
  u64 low = plan->redirects[0].address, high = low;
  for (const struct ring_redirect *each = plan->redirects; each < plan->redirects + plan->count; each++) {
    // A breakpoint, or another tool, got here first.
    if (memcmp((const void *)each->address, each->bytes, each->size) != 0) return EBUSY;
    if (each->address < low) low = each->address;
    if (each->address + each->size > high) high = each->address + each->size;
  }
  low &= -(u64)PAGE;
  u8 *thunks = map_near(low);
  if (!thunks) return ENOMEM;
  for (u32 index = 0; index < plan->count; index++)
    write_thunk(thunks + index * THUNK_SIZE, &plan->redirects[index]);
  // The pages stay executable, as other threads may be running their neighbours.
  if (mprotect(thunks, PAGE, PROT_READ | PROT_EXEC) != 0 ||
      mprotect((void *)low, high - low, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
    int refusal = errno;
    munmap(thunks, PAGE);
    return refusal;
  }
  for (u32 index = 0; index < plan->count; index++)
    write_site(thunks + index * THUNK_SIZE, &plan->redirects[index]);
  mprotect((void *)low, high - low, PROT_READ | PROT_EXEC);
  return 0;
}
