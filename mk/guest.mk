# `make test-arm64` cross-builds, and runs the tests that are marked for it on Debian's arm64 kernels under qemu.
# ONLY='tracing python' runs some files, and GUEST_NODES names more Nodes for arm64, each a folder with a bin/node.
GUESTS ?= bookworm trixie
MARK_bookworm := arm64-short
MARK_trixie := arm64
GUEST_PACKAGES := bash bats bpftool busybox-static coreutils curl dash diffutils findutils g++ gdb grep jq libuv1-dev mawk \
  mount musl-tools nodejs procps python3-requests python3-uvloop sed sqlite3 util-linux wrk
KERNEL_bookworm := linux-image-cloud-arm64
# Its pages are of 16 KB, and its programs sign their return addresses and have their branches checked.
KERNEL_trixie := linux-image-arm64-16k

build-arm64/guest/%/root.ext4: mk/guest.mk tests/guest/make-root tests/guest/boot
	DEBIAN=$* scripts/sysroot arm64 $(@D)/root $(KERNEL_$*) $(GUEST_PACKAGES)
	tests/guest/make-root $(@D)

.PHONY: test-arm64 test-arm64-short
test-arm64:
	@scripts/packages install build cross-arm64 guest-arm64
	@$(MAKE) -s all node_modules/.package-lock.json $(GUESTS:%=build-arm64/guest/%/root.ext4) cross-test-build
	@status=0; $(foreach guest,$(GUESTS),GUEST_NODES="$(GUEST_NODES)" tests/guest/run $(guest) --marked $(MARK_$(guest)) $(ONLY) || status=1;) exit $$status

.PHONY: cross-test-build
cross-test-build:
	@$(MAKE) -s ARCH=arm64 BUILD=build-arm64 WERROR=1 test-build bundle

test-arm64-short:
	@$(MAKE) test-arm64 $(if $(THOROUGH),,GUESTS=trixie MARK_trixie=arm64-short)
