// Where phases and threadpool work begin in a libuv's machine code, found from what the code does, so that no
// symbol but the public ones is needed. The probe redirects these places, and the eBPF programs probe them.
#pragma once

#include "collector/proc/image.h"
#include "trace/model.h"

enum site_kind {
  SITE_PHASE,        // uv_run calls a phase's function, with the loop as its argument
  SITE_CALLBACK,     // reached once for each callback of a phase that is inlined in uv_run
  SITE_EPILOGUE,     // the last saved registers are restored before uv_run returns
  SITE_RETURN,       // uv_run returns
  SITE_SUBMIT,       // an item is filled in and about to be queued
  SITE_STARTED,      // a worker calls an item's work function
  SITE_FINISHED,     // its next call
  SITE_CALLED_BACK,  // the loop calls an item's done function
};

struct site {
  enum site_kind kind;
  enum phase phase;
  uint64_t address;
  uint64_t target;  // of a call; if that goes through the GOT, its slot
  uint8_t size, bytes[8];
  bool stepped;  // the kernel cannot emulate it, so a uprobe here costs several times as much
  // For SITE_SUBMIT the item is at this register, as arch_register_encoding gives it, plus the offset.
  uint8_t item_register;
  int16_t item_offset;
};

enum { LIBUV_MAX_SITES = 64, LIBUV_MAX_CALLS = 96, LIBUV_MAX_GLOBALS = 24 };

// Addresses are the file's own.
struct libuv {
  struct image *image;
  char version[16];        // "" if it does not say
  bool counts_iterations;  // 1.45 and later, which also run timers last
  bool has_phases, has_pool;
  int shift;  // of its loops' later fields, if it has phases
  uint64_t run_start, run_end;
  size_t site_count;
  struct site sites[LIBUV_MAX_SITES];
  size_t call_count;
  struct {
    uint64_t return_address;
    enum phase phase;
  } calls[LIBUV_MAX_CALLS];  // that uv_run makes
  uint64_t work_return;      // where a work function returns to
  uint64_t pool_size;        // where the number of workers is kept, or 0
  size_t global_count;
  uint64_t globals[LIBUV_MAX_GLOBALS];  // the pool's variables, among them the heads of its queues
};

// NULL if the image holds no libuv. The result lives as long as the image.
const struct libuv *libuv_of_image(struct image *image);
// The phase of a thread whose uv_run frame is at this address.
enum phase libuv_phase_at(const struct libuv *libuv, uint64_t address);
// The first number or address, of `at_least` or more, that a small function puts in a register; 0 if none.
uint64_t code_first_constant(struct image *image, const char *symbol, uint64_t at_least);
