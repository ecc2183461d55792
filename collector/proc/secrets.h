// Keeps what looks like a password or token out of a trace.
#pragma once

// The words of a command, which end in NULL, joined by spaces and with each secret replaced by "***".
// The caller frees it.
char *secrets_masked_command(char *const *words);
