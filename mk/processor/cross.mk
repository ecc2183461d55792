# Builds for another processor, with Debian's cross compiler. The libraries are Debian's too, unpacked into the build
# folder, so that this machine's own packages stay as they are.
$(if $(filter arm64,$(ARCH)),,$(error loopscope can be cross-built only for arm64; build for $(ARCH) on such a machine))
TRIPLET := $(MACHINE)-linux-gnu
SYSROOT := $(abspath $(BUILD))/sysroot
CC := $(TRIPLET)-gcc --sysroot=$(SYSROOT)
AR := $(TRIPLET)-ar
STRIP := $(TRIPLET)-strip
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
  PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
EMULATOR := qemu-$(MACHINE) -L $(SYSROOT)

# make begins again once it has made a file that it includes, and pkg-config then finds the libraries.
include $(if $(filter clean,$(MAKECMDGOALS)),,$(SYSROOT)/ready.mk)
$(SYSROOT)/ready.mk: scripts/packages.tsv
	@scripts/packages check cross-$(ARCH)
	@scripts/sysroot $(DEBIAN_ARCH) $(@D) libcriterion-dev $(LIBRARY_PACKAGES)
	@touch $@
.DEFAULT_GOAL := all
