# `make test-matrix` runs the tests that depend on Node's version on each supported one: conda-forge's
# builds, and Debian's stripped one.
NODE_VERSIONS ?= 18 20 22 24 26 debian
NEWEST_NODE := 26
# Less the tests that are tagged any-node, which one version is enough for.
MATRIX_TESTS := tests/e2e/stacks-node.bats tests/e2e/stacks-maps.bats tests/e2e/incidents.bats

$(BUILD)/nodes/%/bin/node:
	@command -v micromamba >/dev/null || { echo "cannot install Node $*: micromamba is not on PATH;" \
	  "install it as https://mamba.readthedocs.io describes, or test one Node with NODE=... make test-e2e" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(abspath $(BUILD))/nodes/$*" --override-channels --channel conda-forge nodejs=$*

$(BUILD)/nodes/debian/bin/node: tests/tools/debian-node
	$< unpack $(BUILD)/nodes/debian

.PHONY: test-matrix
test-matrix: test-setup
	@for version in $(NODE_VERSIONS); do $(MAKE) -s $(BUILD)/nodes/$$version/bin/node || exit; done
	@$(MAKE) test-build
	@failed=; for version in $(NODE_VERSIONS); do \
	  node="$(abspath $(BUILD))/nodes/$$version/bin/node"; \
	  echo "# Node $$("$$node" --version)"; \
	  NODE=$$node BUILD="$(abspath $(BUILD))" bats --timing --print-output-on-failure --filter-tags '!any-node' \
	    $(MATRIX_TESTS) $$(test $$version != $(NEWEST_NODE) || echo tests/e2e/learn.bats) || \
	    failed="$$failed $$version"; \
	done; \
	test -z "$$failed" || { echo "tests failed on Node$$failed" >&2; exit 1; }
