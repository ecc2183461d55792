// Points calls in libuv's code at the probe. No function's entry is touched, so debuggers and uprobes can
// still break there. A thunk near the code makes the long jump.
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/processor.h"

enum { THUNKS_SIZE = RING_REDIRECTS * THUNK_SIZE, SEARCH_STEP = 1 << 20 };

static u64 hook_of(const struct ring_redirect *redirect) {
  if (redirect->kind == REDIRECT_LEAVE) return (u64)probe_leave;
  return redirect->kind == REDIRECT_SUBMIT ? (u64)probe_submit : (u64)probe_phase_hooks[redirect->kind];
}

// Below the code: above an executable is where its heap grows.
static u8 *map_near(u64 page) {
  for (u64 distance = SEARCH_STEP; distance < processor_reach && distance < page; distance += SEARCH_STEP) {
    void *wanted = (void *)(page - distance);
    void *thunks = mmap(wanted, THUNKS_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (thunks == wanted) return thunks;
    if (thunks != MAP_FAILED) munmap(thunks, THUNKS_SIZE);
  }
  return NULL;
}

static int write_thunks(u8 *thunks, const struct ring_plan *plan) {
  for (size_t index = 0; index < plan->count; index++) {
    const struct ring_redirect *redirect = &plan->redirects[index];
    if (!processor_write_thunk(thunks + index * THUNK_SIZE, redirect, hook_of(redirect))) return ENOMEM;
  }
  __builtin___clear_cache((char *)thunks, (char *)thunks + THUNKS_SIZE);
  return mprotect(thunks, THUNKS_SIZE, PROT_READ | PROT_EXEC) == 0 ? 0 : errno;
}

int probe_redirect(const struct ring_plan *plan) {
  u64 low = plan->redirects[0].address, high = low;
  for (const struct ring_redirect *each = plan->redirects; each < plan->redirects + plan->count; each++) {
    // A breakpoint, or another tool, got here first.
    if (memcmp((const void *)each->address, each->bytes, each->size) != 0) return EBUSY;
    if (each->address < low) low = each->address;
    if (each->address + each->size > high) high = each->address + each->size;
  }
  low &= -(u64)getpagesize();
  u8 *thunks = map_near(low);
  if (!thunks) return ENOMEM;
  int protection = processor_code_protection(high - 1), refusal = write_thunks(thunks, plan);
  // The pages stay executable, as other threads may be running their neighbours.
  if (!refusal && mprotect((void *)low, high - low, protection | PROT_WRITE) != 0) refusal = errno;
  if (refusal) {
    munmap(thunks, THUNKS_SIZE);
    return refusal;
  }
  for (size_t index = 0; index < plan->count; index++) {
    char *site = (char *)plan->redirects[index].address;
    processor_write_site(thunks + index * THUNK_SIZE, &plan->redirects[index]);
    __builtin___clear_cache(site, site + plan->redirects[index].size);
  }
  mprotect((void *)low, high - low, protection);
  return 0;
}
