# install and uninstall take PREFIX and DESTDIR. deb and bundle leave their file in $(BUILD).
PREFIX ?= /usr/local
PACKAGING = BUILD=$(BUILD) VERSION=$(VERSION)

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

$(BUILD)/bundle-launcher: packaging/bundle/$(ARCH)/launcher.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(CFLAGS) $(WARNINGS) -static -s $< -o $@
