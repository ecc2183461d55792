# `make bench` runs every script in tests/bench/rows; ONLY=NAME or ONLY=NAME:PART runs some.
BENCH_PROGRAMS := $(patsubst tests/bench/programs/%.c,$(BUILD)/tests/bench/%,$(wildcard tests/bench/programs/*.c))

$(BENCH_PROGRAMS): $(BUILD)/tests/bench/%: tests/bench/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -O2 -g -Wall $< -luv -o $@

tests/bench/node_modules/.package-lock.json: tests/bench/package-lock.json
	cd tests/bench && npm ci --no-audit --no-fund --ignore-scripts

.PHONY: bench
bench: test-setup
	@scripts/packages install bench
	@$(MAKE) -s test-build $(BENCH_PROGRAMS) tests/bench/node_modules/.package-lock.json build/pythons/py-spy/bin/py-spy
	@BUILD="$(abspath $(BUILD))" tests/bench/run $(ONLY)
