// Programs in C and its kin. The lists are of the libraries that any runtime may call too.
#pragma once

#include "collector/runtime/runtime.h"

#define CHILD_FUNCTIONS "do_system|posix_spawn|pclose|__libc_fork"
#define REGEX_FUNCTIONS "regexec|pcre2_match|pcre_exec"
#define CRYPTO_FUNCTIONS "PKCS5_PBKDF2|EVP_|crypt_r"
#define CRYPTO_FILES "libcrypto.|libssl.|libsodium.|libcrypt.|libargon2."
#define TLS_HANDSHAKE_FUNCTIONS "SSL_do_handshake|ossl_statem_|SSL_accept|SSL_connect"
#define ZLIB_FUNCTIONS "BrotliEncoder|BrotliDecoder|ZSTD_"
#define ZLIB_FILES "libz.so|libzstd.|libbrotli|liblzma."
#define LOOKUP_FUNCTIONS "getaddrinfo|gethostbyname|getnameinfo"

#define SPAWN_ADVICE                                                                                   \
  "Starting a child takes longer the more memory its parent has: start fewer, or have a small helper " \
  "process start them."
#define BLOCKED_WRITE_ADVICE \
  "The reader is slower than this writer: write without blocking and heed back-pressure, or write less."
#define NETWORK_ADVICE "Use a client that does not block, so that the loop does the waiting."
#define WAIT_ADVICE \
  "Never sleep or wait for a lock on the loop: use a timer, or have the other thread wake the loop."

extern const struct runtime native_runtime;

// One slow match calls for a better pattern, and many quick ones do not. The caller frees it.
char *native_regex_advice(const struct circumstances *circumstances);
