// The kernel emulates a push, and single-steps a move.
__asm__(
    ".pushsection .text\n"
    ".globl gauge_emulated, gauge_stepped\n"
    "gauge_emulated: push %rbx; pop %rbx; ret\n"
    "gauge_stepped: mov %edi, %eax; ret\n"
    ".popsection");
