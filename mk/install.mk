# install and uninstall take PREFIX and DESTDIR. deb and bundle leave their file in $(BUILD).
PREFIX ?= /usr/local
STRIP ?= strip
PACKAGING = BUILD=$(BUILD) VERSION=$(VERSION) MACHINE=$(MACHINE) DEB_HOST_ARCH=$(DEBIAN_ARCH) LOADER=$(LOADER) \
  MULTIARCH=$(MULTIARCH) STRIP=$(STRIP) SYSROOT="$(SYSROOT)" EMULATOR="$(EMULATOR)"

.PHONY: install uninstall deb bundle
# Through the environment, so that a path may hold any character.
install uninstall: export PREFIX := $(PREFIX)
install: all
install uninstall:
	@$(PACKAGING) packaging/install/install $@

deb: all
	@$(PACKAGING) packaging/deb/build

bundle: all $(BUILD)/bundle-launcher
	@$(PACKAGING) packaging/bundle/build

LOADER_FLAG := -DLOADER='"$(notdir $(LOADER))"'
$(BUILD)/tidy/packaging/bundle/launcher.ok: TIDY_FLAGS += $(LOADER_FLAG)
$(BUILD)/bundle-launcher: packaging/bundle/launcher.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(LOADER_FLAG) $(CFLAGS) $(WARNINGS) -static -s $< -o $@
