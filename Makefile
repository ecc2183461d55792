# `make` builds and installs nothing. demo, test, lint and bench first fetch what they need.
# SANITIZE=address,undefined builds a second tree under the sanitizers, and ARCH=arm64 one for that processor.
VERSION := 0.1.0
NATIVE_ARCH := $(subst aarch64,arm64,$(shell uname -m))
override ARCH := $(subst amd64,x86_64,$(subst aarch64,arm64,$(if $(filter command,$(origin ARCH)),$(ARCH),$(NATIVE_ARCH))))
CROSS := $(filter-out $(NATIVE_ARCH),$(ARCH))
BUILD ?= $(if $(CROSS),build-$(ARCH),$(if $(SANITIZE),build-sanitize,build))
CLANG ?= clang
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))
.DELETE_ON_ERROR:
.SECONDARY:

# A folder that is named for a processor is built for that one alone, and its headers are included by their bare names.
PROCESSORS := x86_64 arm64
$(if $(filter $(ARCH),$(PROCESSORS)),,$(error loopscope cannot be built for $(ARCH), only for $(PROCESSORS)))
LIBRARY_PACKAGES = $(shell awk '$$1 == "build" && $$2 ~ /-dev$$/ { print $$2 }' scripts/packages.tsv)
include mk/processor/$(ARCH).mk
PKG_CONFIG ?= pkg-config
include $(if $(CROSS),mk/processor/cross.mk)
MULTIARCH := $(shell $(CC) -print-multiarch 2>/dev/null)
ARCH_INCLUDES := $(addprefix -iquote ,$(wildcard $(addsuffix /$(ARCH),trace probe bpf collector/arch)))
# Usage: $(call files,FOLDERS,PATTERN)
files = $(sort $(shell find $(1) \( -name node_modules $(patsubst %,-o -name %,$(filter-out $(ARCH),$(PROCESSORS))) \) -prune \
  -o -name '$(2)' -print))

LIBRARIES := glib-2.0 libuv libbpf sqlite3 libzstd ncursesw libelf libdw capstone jansson libmicrohttpd libprotobuf-c zlib
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes $(if $(WERROR),-Werror)
# Unlike gcc, clang counts an int that is stored in an enum as a conversion.
WARNINGS += $(if $(findstring clang,$(CC)),-Wno-sign-conversion)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# Every processor treats bytes and rounds alike, so that a trace gives the same figures on each.
LANGUAGE := -std=gnu17 -fsigned-char -ffp-contract=off -D_GNU_SOURCE -I. $(ARCH_INCLUDES) \
  -DLOOPSCOPE_VERSION='"$(VERSION)"' -DLOOPSCOPE_MULTIARCH='"$(MULTIARCH)"'
INCLUDES := -isystem $(BUILD)/generated \
  $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))) -DNCURSES_WIDECHAR
LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -liberty -lm -pthread
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(SANITIZER_FLAGS) -MMD -MP

# Everything but main() goes into one archive, which the tests link too.
SOURCES := $(filter-out %.bpf.c cli/main.c classroom/lessons/%,$(call files,trace bpf collector viewer classroom cli,*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
CORE := $(BUILD)/core.a

.PHONY: all clean prerequisites
all: $(BUILD)/loopscope

prerequisites:
	@scripts/packages check build

$(BUILD)/%.o: %.c | prerequisites
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -c $< -o $@

$(CORE): $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/loopscope: $(BUILD)/cli/main.o $(CORE)
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

clean:
	rm -rf build build-*

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD) -name '*.d' -type f -print -o \( -name node_modules -o -name sysroot -o -name guest \) -prune 2>/dev/null)
