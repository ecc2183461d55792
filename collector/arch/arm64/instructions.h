// Reads Capstone's account of one arm64 instruction.
#pragma once

#include <capstone.h>

#include "collector/arch/arch.h"

enum { INSTRUCTION_BYTES = 4 };

static inline const cs_arm64_op *operand(const cs_insn *decoded, int index) {
  return &decoded->detail->arm64.operands[index];
}

static inline uint64_t immediate(const cs_arm64_op *value) {
  return (uint64_t)value->imm << (value->shift.type == ARM64_SFT_LSL ? value->shift.value : 0);
}

static inline int register_number(unsigned reg) {
  if (reg - ARM64_REG_X0 < 29) return (int)(reg - ARM64_REG_X0);
  if (reg - ARM64_REG_W0 < 31) return (int)(reg - ARM64_REG_W0);
  if (reg == ARM64_REG_X29) return REGISTER_FP;
  if (reg == ARM64_REG_X30) return REGISTER_RETURN_ADDRESS;
  return reg == ARM64_REG_SP || reg == ARM64_REG_WSP ? REGISTER_SP : REGISTER_NONE;
}

static inline enum instruction_control control_of(const cs_insn *decoded) {
  arm64_cc condition = decoded->detail->arm64.cc;
  switch (decoded->id) {
  case ARM64_INS_BL:
  case ARM64_INS_BLR:
    return CONTROL_CALL;
  case ARM64_INS_RET:
    return CONTROL_RETURN;
  case ARM64_INS_B:
    return condition == ARM64_CC_INVALID || condition >= ARM64_CC_AL ? CONTROL_JUMP : CONTROL_BRANCH;
  case ARM64_INS_BR:
  case ARM64_INS_BRK:
    return CONTROL_JUMP;
  case ARM64_INS_CBZ:
  case ARM64_INS_CBNZ:
  case ARM64_INS_TBZ:
  case ARM64_INS_TBNZ:
    return CONTROL_BRANCH;
  default:
    return CONTROL_NEXT;
  }
}

// 0 if it is computed, or the instruction is no branch or call.
static inline uint64_t branch_target(const cs_insn *decoded) {
  int count = decoded->detail->arm64.op_count;
  if (control_of(decoded) == CONTROL_NEXT || decoded->id == ARM64_INS_BRK || !count) return 0;
  return operand(decoded, count - 1)->type == ARM64_OP_IMM ? (uint64_t)operand(decoded, count - 1)->imm : 0;
}
