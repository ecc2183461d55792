// arm64's registers, as perf samples them and as system calls and signals use them.
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "collector/arch/arch.h"

enum { REGISTER_SYSCALL = 8 };
#define SUPERVISOR_CALL 0xd4000001u

void arch_registers_from_perf(const uint64_t sampled[REGISTER_COUNT], uint64_t registers[REGISTER_COUNT]) {
  memcpy(registers, sampled, REGISTER_COUNT * sizeof *registers);
}

void arch_syscall_arguments(const uint64_t registers[REGISTER_COUNT],
                            uint64_t arguments[ARCH_SYSCALL_ARGUMENTS]) {
  memcpy(arguments, registers, ARCH_SYSCALL_ARGUMENTS * sizeof *arguments);
}

int arch_running_syscall(struct code_reader reader, const uint64_t registers[REGISTER_COUNT]) {
  uint32_t last;
  bool called = reader.read(reader.source, registers[REGISTER_PC] - sizeof last, &last, sizeof last) &&
                last == SUPERVISOR_CALL;
  return called ? (uint16_t)registers[REGISTER_SYSCALL] : ARCH_NO_SYSCALL;
}

// The kernel's code for this has no call frame information.
uint64_t arch_interrupted_registers(struct code_reader reader, uint64_t pc, uint64_t sp) {
  static const uint32_t leave_handler[] = {0xd2800000u | SYS_rt_sigreturn << 5 | REGISTER_SYSCALL,
                                           SUPERVISOR_CALL};
  uint32_t code[2];
  if (!reader.read(reader.source, pc, code, sizeof code) || memcmp(code, leave_handler, sizeof code) != 0)
    return 0;
  return sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
}

// Which bits hold the signature depends on the kernel, so the processor is asked. One that signs nothing
// takes this instruction for a no-op.
uint64_t arch_return_address(uint64_t saved) {
  register uint64_t link __asm__("x30") = saved;
  __asm__("hint 7" : "+r"(link));  // xpaclri
  return link;
}

uint8_t arch_register_encoding(int number) {
  return (uint8_t)number;
}
