# `make test-matrix` runs the tests that depend on Node's version on conda-forge's builds, and on Debian's stripped one.
NODE_VERSIONS ?= $(if $(THOROUGH),18 20 22 24 26 debian,18 26)
# Not under $(BUILD), since the sanitizers' build uses them too.
NODES := build/nodes
MATRIX_NODES := $(NODE_VERSIONS:%=$(NODES)/%/bin/node)

# One at a time: they share micromamba's cache.
$(NODES)/%/bin/node:
	@command -v micromamba >/dev/null || { echo "cannot install Node $*: micromamba is not on PATH;" \
	  "install it as https://mamba.readthedocs.io describes, or test one Node with NODE=... make test-e2e" >&2; exit 1; }
	@mkdir -p $(NODES)
	flock $(NODES) micromamba create --quiet --yes --prefix "$(abspath $(NODES))/$*" --override-channels \
	  --channel conda-forge nodejs=$*

$(NODES)/debian/bin/node: tests/tools/debian-node
	$< unpack $(NODES)/debian

test-fetch: $(NODES)/debian/bin/node

.PHONY: test-matrix
test-matrix: test-setup
	@$(MAKE) -s test-build $(MATRIX_NODES)
	$(HARNESS) $(foreach node,$(MATRIX_NODES),--node "$(abspath $(node))") $(ONLY)
