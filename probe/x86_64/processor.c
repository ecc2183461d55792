#include "probe/processor.h"

#include <sys/mman.h>

enum { CALL_INDIRECT = 0xff, JUMP = 0xe9, JUMP_SIZE = 5 };

const u64 processor_reach = 1 << 30;

static u8 *put(u8 *at, const void *bytes, size_t size) {
  memcpy(at, bytes, size);
  return at + size;
}

static u8 *put_constant(u8 *at, const char *instruction, u64 constant) {
  return put(put(at, instruction, strlen(instruction)), &constant, sizeof constant);
}

// A thunk's first word is its code's address, for indirect calls.
bool processor_write_thunk(u8 *thunk, const struct ring_redirect *redirect, u64 hook) {
  u8 *at = put_constant(thunk, "", (u64)thunk + sizeof(u64));
  at = put(at, "\xf3\x0f\x1e\xfa", 4);  // endbr64
  if (redirect->kind == REDIRECT_LEAVE) {
    at = put(put(at, redirect->bytes, redirect->size), "\x89\xc7", 2);  // the pops; mov edi, eax
  } else {
    if (redirect->kind == REDIRECT_SUBMIT) {  // lea rcx, [register + offset]
      u8 number = redirect->item_register;
      u8 lea[] = {(u8)(0x48 | number >> 3), 0x8d, 0x8c, (u8)(0x20 | (number & 7))};
      at = put(put(at, lea, sizeof lea), &(int){redirect->item_offset}, sizeof(int));
    }
    at = put_constant(at, "\x48\xba", redirect->target);                       // mov rdx, target
    if (redirect->bytes[0] == CALL_INDIRECT) at = put(at, "\x48\x8b\x12", 3);  // mov rdx, [rdx]
  }
  put(put_constant(at, "\x48\xb8", hook), "\xff\xe0", 2);  // mov rax, hook; jmp rax
  return true;
}

// A call changes only its displacement.
void processor_write_site(const u8 *thunk, const struct ring_redirect *redirect) {
  bool leaves = redirect->kind == REDIRECT_LEAVE;
  u64 end = redirect->address + (leaves ? JUMP_SIZE : redirect->size);
  const u8 *destination = redirect->bytes[0] == CALL_INDIRECT ? thunk : thunk + sizeof(u64);
  if (leaves) *(u8 *)redirect->address = JUMP;
  put((u8 *)(end - sizeof(int)), &(int){(int)((u64)destination - end)}, sizeof(int));
}

int processor_code_protection(u64 address) {
  (void)address;
  return PROT_READ | PROT_EXEC;
}

u64 processor_registers(const ucontext_t *context, u64 registers[EVENT_REGISTERS]) {
  static const u8 by_dwarf_number[EVENT_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                      REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                      REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (size_t index = 0; index < EVENT_REGISTERS; index++)
    registers[index] = (u64)context->uc_mcontext.gregs[by_dwarf_number[index]];
  return (u64)context->uc_mcontext.gregs[REG_RSP];
}
