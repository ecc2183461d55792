// The kernel emulates a branch, and single-steps a move.
__asm__(
    ".pushsection .text\n"
    ".balign 4\n"
    ".globl gauge_emulated, gauge_stepped\n"
    "gauge_emulated: b 1f\n"
    "1: ret\n"
    "gauge_stepped: mov w1, w0\n"
    "ret\n"
    ".popsection");
