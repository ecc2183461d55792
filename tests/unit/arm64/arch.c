#include "collector/arch/arch.h"

#include <asm/perf_regs.h>
#include <criterion/criterion.h>
#include <glib.h>

// The assembler writes the code that is decoded here. It is never run.
#define CODE(name, text)                                                                         \
  __asm__(".pushsection .rodata\n.balign 4\n" #name ":\n" text "\n" #name "_end:\n.popsection"); \
  extern const uint8_t name[] __attribute__((visibility("hidden"))),                             \
      name##_end[] __attribute__((visibility("hidden")))
#define DECODE(name, count) arch_decode(name, (size_t)(name##_end - name), (uint64_t)name, count)

static bool read_own(void *source, uint64_t address, void *buffer, size_t size) {
  memcpy(buffer, (const void *)address, size);
  return true;
}
static const struct code_reader OWN = {read_own, NULL};

CODE(moves,
     "add x19, x0, #16; ldr x1, [x19, #8]; add x1, x1, #1; str x1, [x19, #8]; cmp x19, x1\n"
     "mov w0, #0x2c02; movk w0, #1, lsl #16; mov w1, #-125; ldp w2, w3, [x19, #4]; ldr x4, [x19, #24]!\n"
     "ldr x5, [x19], #8; adr x6, moves");

Test(arch, moves_and_memory_are_decoded_into_neutral_instructions) {
  size_t count;
  g_autofree struct instruction *at = DECODE(moves, &count);
  cr_assert(at && count == 12);
  cr_expect(at[0].kind == INSTRUCTION_MOVE && at[0].destination == 19 &&
            at[0].source == REGISTER_FIRST_ARGUMENT && at[0].displacement == 16 && !at[0].access_size);
  cr_expect(at[1].fetches && at[1].destination == 1 && at[1].base == 19 && !at[1].stores);
  cr_expect(at[3].kind == INSTRUCTION_ADD && at[3].stores && at[3].access_size == 8 && !at[3].written);
  cr_expect_eq(at[4].written, 0);
  cr_expect(at[5].constant == 0 && at[6].constant == 0x12c02 && (int32_t)at[7].constant == -125);
  cr_expect(at[8].pair && at[8].access_size == 4 && at[8].written == (REGISTER_BIT(2) | REGISTER_BIT(3)));
  cr_expect(at[9].destination == 19 && at[9].source == 19 && at[9].displacement == 24);
  cr_expect(at[10].written & REGISTER_BIT(19) && at[10].destination == REGISTER_NONE &&
            at[10].displacement == 0);
  cr_expect(at[11].anchor == (uint64_t)moves && at[11].destination == 6);
  cr_expect_null(arch_decode(moves, 6, 0, &count), "the second instruction is cut short");
}

CODE(branches,
     "cbz x0, 1f; b.ne 1f; bl branches; blr x8; b branches; 1: ldp x29, x30, [sp], #16; hint 29; ret");
CODE(checked_return, "ldp x29, x30, [sp], #16; .inst 0xd65f0bff");

Test(arch, branches_are_decoded_and_a_return_that_checks_its_address_is_refused) {
  size_t count;
  g_autofree struct instruction *at = DECODE(branches, &count);
  cr_assert(at && count == 8);
  cr_expect(at[0].kind == INSTRUCTION_BRANCH_IF_ZERO && at[0].target == at[5].address && !at[0].redirectable);
  cr_expect(at[1].kind == INSTRUCTION_BRANCH_UNLESS_ZERO && at[1].control == CONTROL_BRANCH);
  cr_expect(at[2].control == CONTROL_CALL && at[2].target == at[0].address && at[2].redirectable &&
            at[2].emulated);
  cr_expect(at[2].written & REGISTER_BIT(REGISTER_RETURN_ADDRESS) &&
            !(at[2].written & CALLEE_SAVED_REGISTERS));
  cr_expect(at[3].control == CONTROL_CALL && !at[3].target && at[3].source == 8);
  cr_expect(at[4].control == CONTROL_JUMP && at[4].target == at[0].address);
  cr_expect(at[5].kind == INSTRUCTION_RESTORE && at[6].kind == INSTRUCTION_RESTORE &&
            at[7].control == CONTROL_RETURN);
  cr_expect_null(DECODE(checked_return, &count));
}

Test(arch, a_sample_gives_the_registers_that_the_kernel_names) {
  cr_expect((int)PERF_REG_ARM64_PC == REGISTER_PC && (int)PERF_REG_ARM64_SP == REGISTER_SP &&
            (int)PERF_REG_ARM64_X29 == REGISTER_FP && (int)PERF_REG_ARM64_LR == REGISTER_RETURN_ADDRESS);
  cr_expect_eq(__builtin_popcountll(PERF_REGISTER_MASK), PERF_REG_ARM64_MAX);
}

CODE(calls_kernel, "mov x8, #139; svc #0; nop");

Test(arch, system_calls_and_the_return_from_a_signal_are_known_from_their_code) {
  uint64_t registers[REGISTER_COUNT] = {[8] = SYS_statx, [REGISTER_PC] = (uint64_t)calls_kernel + 8};
  cr_expect_eq(arch_running_syscall(OWN, registers), SYS_statx);
  registers[REGISTER_PC] += 4;
  cr_expect_eq(arch_running_syscall(OWN, registers), ARCH_NO_SYSCALL);
  cr_expect_eq(arch_interrupted_registers(OWN, (uint64_t)calls_kernel, 4096), 4096 + 312);
  cr_expect_eq(arch_interrupted_registers(OWN, (uint64_t)calls_kernel + 4, 4096), 0);
}

CODE(stub, "adrp x16, stub; ldr x17, [x16, #8]; add x16, x16, #8; br x17");
CODE(record_first, "stp x29, x30, [sp, #-32]!; mov x29, sp; sub sp, sp, #3, lsl #12; sub sp, sp, #48; ret");
CODE(record_last, "sub sp, sp, #144; stp x29, x30, [sp, #48]; add x29, sp, #48; ret");

Test(arch, unwinding_reads_calls_stubs_and_prologues) {
  uint64_t callee;
  cr_expect(arch_call_before(OWN, (uint64_t)branches + 12, &callee) && callee == (uint64_t)branches);
  cr_expect(arch_call_before(OWN, (uint64_t)branches + 16, &callee) && !callee);
  cr_expect_not(arch_call_before(OWN, (uint64_t)branches + 20, &callee));
  cr_expect_eq(arch_stub_slot(OWN, (uint64_t)stub), ((uint64_t)stub & -4096) + 8);
  cr_expect_eq(arch_stub_slot(OWN, (uint64_t)record_last), 0);
  cr_expect_eq(arch_frame_size(OWN, (uint64_t)record_first), 3 * 4096 + 48);
  cr_expect_eq(arch_frame_size(OWN, (uint64_t)record_last), 48);
}

Test(arch, a_return_address_loses_its_signature) {
  register uint64_t link __asm__("x30") = (uint64_t)stub;
  __asm__("hint 25" : "+r"(link));  // paciasp
  cr_expect_eq(arch_return_address(link), (uint64_t)stub);
}
