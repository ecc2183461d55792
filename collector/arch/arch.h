// All that the collector knows of the processor. Each processor has a folder here, and the build picks one.
// Registers go by their DWARF numbers throughout.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A bit for each register.
typedef uint64_t register_set;
#define REGISTER_BIT(number) ((register_set)1 << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)

// It defines:
//   REGISTER_FP, REGISTER_SP, REGISTER_PC and REGISTER_COUNT
//   REGISTER_RETURN_ADDRESS   under which call frame information keeps the caller's program counter: the link
//                             register, if there is one
//   REGISTER_FIRST_ARGUMENT and REGISTER_SECOND_ARGUMENT, of a function
//   CALLEE_SAVED_REGISTERS    the set that a call leaves as it was
//   SAVED_REGISTERS_BYTES     the most that a function takes to save them
//   ADDRESS_BITS              how many bits of a program's addresses are in use
//   RED_ZONE_BYTES            how much a function may keep below the stack pointer
//   JUMP_BYTES                the size of the jump or call that the probe writes over a site
//   PERF_REGISTER_MASK        for perf's sample_regs_user, which then gives REGISTER_COUNT values
//   SYS_name                  for each system call that any processor has; below -1 where this one lacks it
#include "processor.h"

// A function's frame record: the caller's frame pointer is where its own points, and the return address next.
enum { WORD_BYTES = 8, FRAME_RECORD_BYTES = 16 };
// With one, a call leaves its return address in that register, and a function that calls nothing may never
// store it. A record may lie anywhere in its frame, with the saved registers after it. Without, they all end
// the frame.
#define HAS_LINK_REGISTER (REGISTER_RETURN_ADDRESS != REGISTER_PC)

// Where a running program's code is read from.
struct code_reader {
  bool (*read)(void *source, uint64_t address, void *buffer, size_t size);
  void *source;
};

// Samples and system calls

enum { ARCH_NO_SYSCALL = -1, ARCH_SYSCALL_ARGUMENTS = 6 };

// perf lists the registers in an order of its own.
void arch_registers_from_perf(const uint64_t sampled[REGISTER_COUNT], uint64_t registers[REGISTER_COUNT]);
// The system call that a running thread was in when it was sampled, or ARCH_NO_SYSCALL.
int arch_running_syscall(struct code_reader reader, const uint64_t registers[REGISTER_COUNT]);
void arch_syscall_arguments(const uint64_t registers[REGISTER_COUNT],
                            uint64_t arguments[ARCH_SYSCALL_ARGUMENTS]);

// Unwinding. These share one decoder, so only one thread may call them.

// The address itself, without the signature that a function may have added to guard it.
uint64_t arch_return_address(uint64_t saved);
// Where a signal handler that returns to `pc` has the registers of the code that it interrupted, in order. 0
// if none returns there, or if call frame information says where they are.
uint64_t arch_interrupted_registers(struct code_reader reader, uint64_t pc, uint64_t sp);
// Whether a call instruction ends at the address. *callee is its target, or 0 for an indirect call.
bool arch_call_before(struct code_reader reader, uint64_t address, uint64_t *callee);
// If the code begins by jumping through a pointer, as a PLT entry does, where that pointer is; else 0.
uint64_t arch_stub_slot(struct code_reader reader, uint64_t address);
// How far below its frame pointer the prologue of a function leaves the stack pointer.
uint64_t arch_frame_size(struct code_reader reader, uint64_t function);

// Where one instruction can lead; 0 for nowhere.
struct successors {
  uint64_t next, jump;
  bool calls;
};
struct successors arch_successors(struct code_reader reader, uint64_t address);

// Whole functions, decoded

enum instruction_control { CONTROL_NEXT, CONTROL_CALL, CONTROL_JUMP, CONTROL_BRANCH, CONTROL_RETURN };

enum instruction_kind {
  INSTRUCTION_OTHER,
  INSTRUCTION_MOVE,     // copies a value, or computes an address
  INSTRUCTION_ADD,      // with `stores`, it raises a counter in memory
  INSTRUCTION_RESTORE,  // takes saved registers off the stack, and would do the same at any other address
  INSTRUCTION_BRANCH_IF_ZERO,
  INSTRUCTION_BRANCH_UNLESS_ZERO,
};

enum { REGISTER_NONE = -1 };

// An instruction, in terms that hold for any processor.
struct instruction {
  uint64_t address;
  const uint8_t *bytes;
  uint8_t size;
  enum instruction_kind kind;
  enum instruction_control control;
  uint64_t target;  // of a direct call or jump; for one through the GOT, its slot; 0 if computed
  bool through_slot;
  bool redirectable;  // a call or jump that the probe can write its own over
  bool emulated;      // by the kernel under a uprobe, which costs several times less than stepping it
  // An immediate, or the address of a global. An immediate that takes several instructions is on the last.
  uint64_t constant;
  uint64_t anchor;  // an address that it puts in `destination`, from which later instructions reach globals
  // Its memory operand.
  int base;  // or REGISTER_NONE
  int64_t displacement;
  uint8_t access_size;  // 0 if it only computes the address
  bool pair;            // it moves two values of that size, which lie side by side
  bool stores;
  bool fetches;  // it puts a word from there in `destination`, which a later call may go through
  int destination,
      source;  // if it sets one to the other plus `displacement`, or to `anchor`; else REGISTER_NONE.
               // A call or jump that goes where such a word says has that register as its source.
  register_set written;
};

// NULL unless all of the bytes are instructions. The caller frees the array with g_free; it borrows `bytes`.
struct instruction *arch_decode(const uint8_t *bytes, size_t size, uint64_t address, size_t *count);
// A register's number inside an instruction, by which the probe and the eBPF programs know it.
uint8_t arch_register_encoding(int number);
