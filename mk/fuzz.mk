# `make fuzz` runs each tests/fuzz/NAME.c under libFuzzer, ASan and UBSan, one after another; ONLY=name runs one.
# Inputs worth starting from go in tests/fuzz/NAME.seeds/, and words in tests/fuzz/NAME.dict.
FUZZ_SECONDS ?= 600
FUZZ_BUILD := build-fuzz
FUZZ_TARGETS := $(or $(ONLY),$(basename $(notdir $(wildcard tests/fuzz/*.c))))

$(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/%.o $(CORE)
	$(CC) $(SANITIZER_FLAGS) -fsanitize=fuzzer $^ $(FUZZ_LINK) $(LIBS) -o $@

$(BUILD)/tests/fuzz/v8_reader $(BUILD)/tests/fuzz/image: FUZZ_LINK := -rdynamic -Wl,--wrap=proc_open_file

$(FUZZ_BUILD)/corpus/image/program: tests/programs/stacks/native.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -Wl,-z,noseparate-code $< -o $@

.PHONY: fuzz fuzz-build
fuzz-build:
	@scripts/packages install build test
	@$(MAKE) BUILD=$(FUZZ_BUILD) CC=$(CLANG) CFLAGS='-O1 -g' SANITIZE=fuzzer-no-link,address,undefined \
	  $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/tests/fuzz/%)

fuzz: fuzz-build $(FUZZ_BUILD)/corpus/image/program
	@set -e; for name in $(FUZZ_TARGETS); do \
	  echo "fuzzing $$name for $(FUZZ_SECONDS) s"; \
	  mkdir -p $(FUZZ_BUILD)/corpus/$$name; \
	  seeds=tests/fuzz/$$name.seeds; words=tests/fuzz/$$name.dict; \
	  G_SLICE=always-malloc $(FUZZ_BUILD)/tests/fuzz/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$$name- $$(test ! -f $$words || echo -dict=$$words) \
	    $(FUZZ_BUILD)/corpus/$$name $$(test ! -d $$seeds || echo $$seeds); \
	done
