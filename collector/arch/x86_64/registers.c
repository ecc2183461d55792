// x86-64's registers, as perf samples them and as system calls use them.
#include <string.h>

#include "collector/arch/arch.h"

void arch_registers_from_perf(const uint64_t sampled[REGISTER_COUNT], uint64_t registers[REGISTER_COUNT]) {
  static const uint8_t numbers[REGISTER_COUNT] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
  for (size_t index = 0; index < REGISTER_COUNT; index++) registers[numbers[index]] = sampled[index];
}

void arch_syscall_arguments(const uint64_t registers[REGISTER_COUNT],
                            uint64_t arguments[ARCH_SYSCALL_ARGUMENTS]) {
  static const uint8_t numbers[ARCH_SYSCALL_ARGUMENTS] = {5, 4, 1, 10, 8, 9};  // rdi, rsi, rdx, r10, r8, r9
  for (size_t index = 0; index < ARCH_SYSCALL_ARGUMENTS; index++)
    arguments[index] = registers[numbers[index]];
}

// The kernel has overwritten a running call's number, but libc sets it just before the instruction.
int arch_running_syscall(struct code_reader reader, const uint64_t registers[REGISTER_COUNT]) {
  enum { MOVE_TO_EAX = 0xb8, MOVE_SIZE = 5 };
  uint8_t code[24];
  const uint8_t *call = code + sizeof code - 2;
  if (!reader.read(reader.source, registers[REGISTER_PC] - sizeof code, code, sizeof code) ||
      memcmp(call, "\x0f\x05", 2) != 0)
    return ARCH_NO_SYSCALL;
  if (memcmp(call - 2, "\x31\xc0", 2) == 0) return 0;  // xor eax, eax
  for (size_t back = MOVE_SIZE; back <= (size_t)(call - code); back++) {
    const uint8_t *move = call - back;
    if (move[0] == MOVE_TO_EAX && move[2] <= 1 && !move[3] && !move[4]) return move[1] | move[2] << 8;
  }
  return ARCH_NO_SYSCALL;
}

uint64_t arch_interrupted_registers(struct code_reader reader, uint64_t pc, uint64_t sp) {
  (void)reader, (void)pc, (void)sp;
  return 0;
}

uint64_t arch_return_address(uint64_t saved) {
  return saved;
}

uint8_t arch_register_encoding(int number) {
  static const uint8_t first_eight[] = {0, 2, 1, 3, 6, 7, 5, 4};
  return number < 8 ? first_eight[number] : (uint8_t)number;
}
