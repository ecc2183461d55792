#include "collector/arch/arch.h"

#include <asm/perf_regs.h>
#include <criterion/criterion.h>
#include <glib.h>

enum { START = 0x10000, RBX = 3 };

// The source is the code, whose address is taken to be START.
static bool read_code(void *source, uint64_t address, void *buffer, size_t size) {
  const GString *code = source;
  if (address < START || address - START + size > code->len) return false;
  memcpy(buffer, code->str + (address - START), size);
  return true;
}

#define READER(bytes) ((struct code_reader){read_code, &(GString){.str = (bytes), .len = sizeof(bytes) - 1}})
#define NOPS "\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90"

Test(arch, a_function_is_decoded_into_neutral_instructions) {
  static const uint8_t code[] =
      "\x48\x8d\x5f\x10"          // lea rbx, [rdi + 16]
      "\x48\xff\x43\x08"          // inc qword [rbx + 8]
      "\x74\x05"                  // je over the next
      "\xe8\x00\x01\x00\x00"      // call
      "\xff\x15\x00\x02\x00\x00"  // call [rip + 0x200]
      "\xff\xd0"                  // call rax
      "\x5b\xc3";                 // pop rbx; ret
  size_t count;
  g_autofree struct instruction *at = arch_decode(code, sizeof code - 1, START, &count);
  cr_assert(at && count == 8);
  cr_expect(at[0].kind == INSTRUCTION_MOVE && at[0].destination == RBX &&
            at[0].source == REGISTER_FIRST_ARGUMENT && at[0].displacement == 16 && !at[0].access_size);
  cr_expect(at[1].kind == INSTRUCTION_ADD && at[1].stores && at[1].base == RBX && at[1].access_size == 8);
  cr_expect(at[2].kind == INSTRUCTION_BRANCH_IF_ZERO && at[2].target == at[4].address && !at[2].redirectable);
  cr_expect(at[3].target == at[4].address + 0x100 && at[3].redirectable && at[3].emulated);
  cr_expect(at[3].written & REGISTER_BIT(REGISTER_FIRST_ARGUMENT) &&
            !(at[3].written & CALLEE_SAVED_REGISTERS));
  cr_expect(at[4].through_slot && at[4].target == at[5].address + 0x200 && at[4].redirectable &&
            !at[4].emulated);
  cr_expect(at[5].control == CONTROL_CALL && !at[5].target && !at[5].redirectable);
  cr_expect(at[6].kind == INSTRUCTION_RESTORE && at[7].control == CONTROL_RETURN);
  cr_expect_null(arch_decode(code, 6, START, &count), "the second instruction is cut short");
}

Test(arch, a_register_has_the_encoding_of_the_pop_that_writes_it) {
  for (uint8_t encoding = 0; encoding < 16; encoding++) {
    const uint8_t pop[] = {0x40 | encoding >> 3, 0x58 | (encoding & 7)};
    size_t count;
    g_autofree struct instruction *at = arch_decode(pop, sizeof pop, START, &count);
    register_set others = at->written & ~REGISTER_BIT(REGISTER_SP);
    cr_expect_eq(arch_register_encoding(others ? __builtin_ctzll(others) : REGISTER_SP), encoding);
  }
}

Test(arch, a_sample_gives_the_registers_that_the_kernel_names) {
  uint64_t sampled[REGISTER_COUNT], registers[REGISTER_COUNT], arguments[ARCH_SYSCALL_ARGUMENTS];
  cr_assert_eq(__builtin_popcountll(PERF_REGISTER_MASK), REGISTER_COUNT);
  for (uint64_t name = 0, count = 0; name < PERF_REG_X86_64_MAX; name++)
    if (PERF_REGISTER_MASK >> name & 1) sampled[count++] = name;
  arch_registers_from_perf(sampled, registers);
  cr_expect(registers[REGISTER_PC] == PERF_REG_X86_IP && registers[REGISTER_SP] == PERF_REG_X86_SP &&
            registers[REGISTER_FP] == PERF_REG_X86_BP);
  arch_syscall_arguments(registers, arguments);
  const uint64_t expected[] = {PERF_REG_X86_DI,  PERF_REG_X86_SI, PERF_REG_X86_DX,
                               PERF_REG_X86_R10, PERF_REG_X86_R8, PERF_REG_X86_R9};
  cr_expect_arr_eq(arguments, expected, sizeof expected);
}

Test(arch, a_running_system_call_is_known_from_the_code_before_it) {
  uint64_t registers[REGISTER_COUNT] = {[REGISTER_PC] = START + 24};
  cr_expect_eq(arch_running_syscall(READER(NOPS "\xb8\x4c\x01\x00\x00\x0f\x05"), registers), SYS_statx);
  cr_expect_eq(arch_running_syscall(READER(NOPS "\x90\x90\x90\x31\xc0\x0f\x05"), registers), SYS_read);
  cr_expect_eq(arch_running_syscall(READER(NOPS "\xb8\x4c\x01\x00\x00\x90\x90"), registers), ARCH_NO_SYSCALL);
  cr_expect_eq(arch_running_syscall(READER(""), registers), ARCH_NO_SYSCALL);
}

Test(arch, unwinding_reads_calls_stubs_and_prologues) {
  uint64_t callee;
  cr_expect(arch_call_before(READER("\xe8\x10\x00\x00\x00"), START + 5, &callee) && callee == START + 0x15);
  cr_expect_not(arch_call_before(READER(NOPS), START + 8, &callee));
  cr_expect_eq(arch_stub_slot(READER("\xf3\x0f\x1e\xfa\xff\x25\x20\x00\x00\x00" NOPS), START),
               START + 10 + 0x20);
  // push rbp; mov rbp, rsp; push rbx; sub rsp, 40; ret
  cr_expect_eq(arch_frame_size(READER("\x55\x48\x89\xe5\x53\x48\x83\xec\x28\xc3" NOPS), START), 48);
}
