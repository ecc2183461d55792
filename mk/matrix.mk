# `make test-matrix` runs the tests that depend on Node's version on conda-forge's builds, and on Debian's stripped one.
NODE_VERSIONS ?= $(if $(THOROUGH),18 20 22 24 26 debian,18 26)
# Not under $(BUILD), since the sanitizers' build uses them too.
NODES := build/nodes
MATRIX_NODES := $(NODE_VERSIONS:%=$(NODES)/%/bin/node)

$(NODES)/%/bin/node:
	$(call conda_install,$(NODES)/$*,nodejs=$*)

$(NODES)/debian/bin/node: tests/tools/debian-node
	$< unpack $(NODES)/debian

test-fetch: $(NODES)/debian/bin/node

.PHONY: test-matrix
test-matrix: test-setup
	@$(MAKE) -s test-build $(MATRIX_NODES)
	$(HARNESS) $(foreach node,$(MATRIX_NODES),--node "$(abspath $(node))") $(ONLY)
