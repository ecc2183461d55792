// For secrets.c: recognises secrets by their looks, which finds the common ones and cannot find all.
#pragma once

// The words, which end in NULL, joined by spaces and with each secret masked. The caller frees it.
char *secrets_mask_patterns(char *const *words);
