#include "probe/processor.h"

#include <elf.h>
#include <link.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define BRANCH 0x14000000u
#define BRANCH_LINKS 0x80000000u
#define BRANCH_OFFSET 0x03ffffffu
#define REGISTER_BRANCH_LINKS 0x00200000u
#define MOVE_TO_X2 0xaa0003e2u
#define BRANCH_TO_X16 0xd61f0200u
#define ADD_TO_X3 0x91000003u
#define SUBTRACT_TO_X3 0xd1000003u
#define ADDRESS_TO_X2 0x10000002u
#define LOAD_X16 0x58000010u
#define NO_OPERATION 0xd503201fu

enum { LARGEST_ADDEND = 4095 };

const u64 processor_reach = 1 << 27;

struct thunk {
  u32 name_original, prepare, load_hook, jump_to_hook;
  // Where branches are checked, libuv's own functions may be reached only directly, so the hook calls this.
  u32 original;
  u64 hook;
};
_Static_assert(sizeof(struct thunk) <= THUNK_SIZE, "a thunk fits its slot");

// Of an instruction that takes a nearby address.
#define OFFSET_BITS(from, to) ((u32)(offsetof(struct thunk, to) - offsetof(struct thunk, from)) / 4 << 5)

static bool reaches(u64 from, u64 to) {
  return to - from + processor_reach < 2 * processor_reach;
}

static bool is_direct(u32 call) {
  return (call & ~(BRANCH_LINKS | BRANCH_OFFSET)) == BRANCH;
}

static u32 branch(u64 from, u64 to) {
  return BRANCH | ((u32)((to - from) / 4) & BRANCH_OFFSET);
}

// x16 is the one register through which a jump may enter a function whose branches are checked.
bool processor_write_thunk(u8 *at, const struct ring_redirect *redirect, u64 hook) {
  struct thunk *thunk = (struct thunk *)at;
  *thunk = (struct thunk){
      NO_OPERATION, NO_OPERATION, LOAD_X16 | OFFSET_BITS(load_hook, hook), BRANCH_TO_X16, 0, hook};
  if (!reaches(redirect->address, (u64)thunk)) return false;
  u32 replaced = *(const u32 *)redirect->address;
  if (redirect->kind == REDIRECT_LEAVE) {
    thunk->prepare = replaced;
    return true;
  }
  u32 addend = (u32)abs(redirect->item_offset);
  if (redirect->kind == REDIRECT_SUBMIT)
    thunk->prepare = (redirect->item_offset < 0 ? SUBTRACT_TO_X3 : ADD_TO_X3) | addend << 10 |
                     (u32)redirect->item_register << 5;
  if (addend > LARGEST_ADDEND) return false;
  if (!is_direct(replaced)) {
    thunk->name_original = MOVE_TO_X2 | (replaced >> 5 & 31) << 16;
    return true;
  }
  thunk->name_original = ADDRESS_TO_X2 | OFFSET_BITS(name_original, original);
  thunk->original = branch((u64)&thunk->original, redirect->target);
  return reaches((u64)&thunk->original, redirect->target);
}

void processor_write_site(const u8 *thunk, const struct ring_redirect *redirect) {
  u32 *site = (u32 *)redirect->address;
  bool links =
      redirect->kind != REDIRECT_LEAVE && *site & (is_direct(*site) ? BRANCH_LINKS : REGISTER_BRANCH_LINKS);
  *site = (links ? BRANCH_LINKS : 0) | branch(redirect->address, (u64)thunk);
}

// 1 if the file holds the address, and 2 if it also asks for its branches to be checked.
static int find_file(struct dl_phdr_info *file, size_t size, void *address) {
  (void)size;
  struct {
    Elf64_Nhdr header;
    char owner[4];
    u32 type, size, features;
  } note = {0};
  bool holds = false;
  for (const Elf64_Phdr *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
    u64 start = file->dlpi_addr + segment->p_vaddr;
    holds |= segment->p_type == PT_LOAD && (u64)address - start < segment->p_memsz;
    if (segment->p_type == PT_GNU_PROPERTY && segment->p_memsz >= sizeof note)
      memcpy(&note, (void *)start, sizeof note);
  }
  bool checked =
      note.type == GNU_PROPERTY_AARCH64_FEATURE_1_AND && note.features & GNU_PROPERTY_AARCH64_FEATURE_1_BTI;
  return holds ? 1 + checked : 0;
}

int processor_code_protection(u64 address) {
  bool checked = getauxval(AT_HWCAP2) & HWCAP2_BTI && dl_iterate_phdr(find_file, (void *)address) == 2;
  return PROT_READ | PROT_EXEC | (checked ? PROT_BTI : 0);
}

u64 processor_registers(const ucontext_t *context, u64 registers[EVENT_REGISTERS]) {
  const mcontext_t *saved = &context->uc_mcontext;
  memcpy(registers, saved->regs, sizeof saved->regs);
  registers[EVENT_REGISTERS - 2] = saved->sp;
  registers[EVENT_REGISTERS - 1] = saved->pc;
  return saved->sp;
}
