# `make test-matrix` runs the tests that depend on Node's version on each supported one, from conda-forge.
NODE_VERSIONS ?= 18 20 22 24 26
MATRIX_TESTS = $(wildcard tests/e2e/stacks-node.bats tests/e2e/stacks-maps.bats tests/e2e/incidents.bats)

$(BUILD)/nodes/%/bin/node:
	@command -v micromamba >/dev/null || { echo "cannot install Node $*: micromamba is not on PATH;" \
	  "install it as https://mamba.readthedocs.io describes, or test one Node with NODE=... make test-e2e" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(abspath $(BUILD))/nodes/$*" --override-channels --channel conda-forge nodejs=$*

.PHONY: test-matrix
test-matrix: test-setup
	@$(MAKE) -j1 $(NODE_VERSIONS:%=$(BUILD)/nodes/%/bin/node)
	@$(MAKE) test-build
	@failed=; for version in $(NODE_VERSIONS); do \
	  node="$(abspath $(BUILD))/nodes/$$version/bin/node"; \
	  echo "# Node $$("$$node" --version)"; \
	  NODE=$$node BUILD="$(abspath $(BUILD))" bats --timing --print-output-on-failure $(MATRIX_TESTS) || \
	    failed="$$failed $$version"; \
	done; \
	test -z "$$failed" || { echo "tests failed on Node$$failed" >&2; exit 1; }
