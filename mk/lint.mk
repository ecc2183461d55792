PROJECT_FOLDERS := $(wildcard trace probe bpf collector viewer classroom cli demo tests packaging scripts)
C_FILES := $(sort $(shell find $(PROJECT_FOLDERS) -name node_modules -prune -o -name "*.[ch]" -print))
SHELL_FILES = $(call files,$(PROJECT_FOLDERS),*.bats) $(call files,$(PROJECT_FOLDERS),*.bash) \
  $(shell grep -rlsE --exclude-dir=node_modules '^#!.*\b(ba)?sh$$' .ci $(PROJECT_FOLDERS))
TIDY_FLAGS = $(LANGUAGE) $(INCLUDES) -Iprobe
# Nearly all of clang-tidy's time goes to the analyzer's search of paths, so only `make test-all` lets that run its course.
TIDY_DEPTH := $(if $(THOROUGH),,-Xclang -analyzer-config -Xclang max-nodes=25000)

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | all
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_DEPTH) 2>$@.log || { cat $@.log; exit 1; }
	@touch $@

.PHONY: lint lint-tree lint-format lint-tidy lint-shell lint-js lint-warnings format
lint:
	@scripts/packages install build test lint
	@$(MAKE) node_modules/.package-lock.json
	@$(if $(THOROUGH),rm -rf $(BUILD)/tidy)
	@$(MAKE) -k lint-tree lint-format lint-shell lint-js lint-warnings lint-tidy

lint-tree:
	@scripts/check-tree.mjs
	@tests/harness/run.mjs --check

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(call files,$(PROJECT_FOLDERS),*.c))

lint-shell:
	@shellcheck -x -P SCRIPTDIR $(SHELL_FILES)

lint-js:
	npx eslint .
	npx tsc

lint-warnings:
	@$(MAKE) -s BUILD=build-lint WERROR=1 CFLAGS=-O2 all build-lint/demo-server

format:
	@clang-format -i $(C_FILES)
