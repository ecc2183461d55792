# docs/testing.md says what each target runs. Unit tests are tests/unit/*.c (Criterion).
# Each tests/programs/NAME.c or tests/tools/NAME.c becomes $(BUILD)/tests/programs/NAME or $(BUILD)/tests/tools/NAME.
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(call files,tests/unit,*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

$(BUILD)/tests/%.o: tests/%.c | prerequisites
	@mkdir -p $(@D)
	$(COMPILE) -Wall -c $< -o $@

$(BUILD)/tests/unit-tests: $(UNIT_OBJECTS) $(CORE)
	$(CC) $(SANITIZER_FLAGS) $^ $(LIBS) -lcriterion -o $@

# Tools drive loopscope's own modules.
$(BUILD)/tests/tools/%: $(BUILD)/tests/tools/%.o $(CORE)
	$(CC) $(SANITIZER_FLAGS) $^ $(LIBS) -o $@

# Programs are traced, so they are built as a user's would be: optimised, with no frame pointers or sanitizer.
$(BUILD)/tests/programs/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -O2 -g -Wall -MMD -MP $< $(PROGRAM_FLAGS) -Wl,--as-needed -luv -pthread -o $@

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund

HARNESS = BUILD="$(abspath $(BUILD))" tests/harness/run.mjs

.PHONY: test test-all test-setup test-fetch test-build test-unit test-e2e
test-setup:
	@scripts/packages install build test
	@$(MAKE) -s test-fetch

# Whatever else a test needs from the network is a prerequisite of this, so that no test fetches it.
test-fetch: node_modules/.package-lock.json

test-build: all $(BUILD)/tests/unit-tests $(TEST_PROGRAMS) $(TEST_TOOLS)

test-unit: $(BUILD)/tests/unit-tests
	$< --jobs 2 --timeout 120

test-e2e: test-build
	$(HARNESS) $(if $(SANITIZE),--sanitized) $(ONLY)

# One after another, since the end-to-end tests measure real time.
test: test-setup
	@$(MAKE) -s test-build
	@status=0; for kind in unit e2e; do $(MAKE) test-$$kind || status=1; done; exit $$status

test-all:
	@env -u MAKEFLAGS -u MAKELEVEL THOROUGH=1 .ci/run

.PHONY: test-sanitize test-threads test-kernel soak
test-sanitize:
	@G_SLICE=always-malloc tests/sanitized $(MAKE) SANITIZE=address,undefined test

$(BUILD)/tests/ring-tsan-relaxed: ORDERING := -U__ATOMIC_RELEASE -D__ATOMIC_RELEASE=__ATOMIC_RELAXED
$(BUILD)/tests/ring-tsan $(BUILD)/tests/ring-tsan-relaxed: tests/tsan/ring.c probe/stream.c collector/source/ring_reader.c $(wildcard probe/*.h)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(INCLUDES) $(ORDERING) -O1 -g -fsanitize=thread -fno-strict-aliasing $(filter %.c,$^) -pthread -o $@

# ThreadSanitizer cannot place itself among the random addresses of newer kernels.
# It goes by C's own rules of ordering, so it sees what only a weakly ordered processor would get wrong. To show that it
# does, the same code must fail once its releases order nothing.
test-threads: $(BUILD)/tests/ring-tsan $(BUILD)/tests/ring-tsan-relaxed
	TSAN_OPTIONS=halt_on_error=1 setarch --addr-no-randomize $<
	TSAN_OPTIONS=halt_on_error=1 setarch --addr-no-randomize $<-relaxed 2>&1 | grep -m1 'data race'

test-kernel:
	@scripts/packages install build test kernel
	@$(MAKE) -s all $(BUILD)/tests/programs/scenes node_modules/.package-lock.json
	tests/kernel/run $(BUILD)

SOAK_MINUTES ?= 30
soak: all
	tests/soak/run $(BUILD) $(SOAK_MINUTES)
