MACHINE := aarch64
DEBIAN_ARCH := arm64
LOADER := /lib/ld-linux-aarch64.so.1
# The library leaves a program's branch protection whole. Outlined atomics would need more of libc.
PROBE_ARCH_FLAGS := -mbranch-protection=standard -mno-outline-atomics
