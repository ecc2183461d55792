MACHINE := x86_64
DEBIAN_ARCH := amd64
LOADER := /lib64/ld-linux-x86-64.so.2
