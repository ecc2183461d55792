# `make test-pythons` runs the tests of Python on conda-forge's builds, and compares stacks with py-spy's.
PYTHON_VERSIONS ?= $(if $(THOROUGH),3.10 3.11 3.12 3.13 3.14 3.15,3.10 3.14)
# py-spy cannot read these yet, and conda-forge has no servers for them.
NEWEST_PYTHONS := 3.15
PYTHONS := build/pythons
PY_SPY := $(PYTHONS)/py-spy/bin/py-spy

$(PYTHONS)/%/bin/python:
	$(call conda_install,$(PYTHONS)/$*,python=$* $(if $(filter $*,$(NEWEST_PYTHONS)),,fastapi-core uvicorn uvloop aiohttp requests))

$(PY_SPY):
	$(call conda_install,$(PYTHONS)/py-spy,py-spy)

test-fetch: $(if $(THOROUGH),$(PY_SPY))

.PHONY: test-pythons
test-pythons: test-setup
	@$(MAKE) -s test-build $(PY_SPY) $(PYTHON_VERSIONS:%=$(PYTHONS)/%/bin/python)
	@failed=; for version in $(PYTHON_VERSIONS); do \
	  echo "# Python $$version"; \
	  export PYTHON="$(abspath $(PYTHONS))/$$version/bin/python"; \
	  $(HARNESS) python-stacks $(if $(THOROUGH),python) || failed="$$failed $$version"; \
	  case " $(NEWEST_PYTHONS) " in *" $$version "*) continue ;; esac; \
	  THOROUGH=1 $(HARNESS) python-spy || failed="$$failed $$version"; \
	done; \
	test -z "$$failed" || { echo "tests failed on Python$$failed" >&2; exit 1; }

$(BUILD)/tests/fuzz/python_reader: FUZZ_LINK := -Wl,--wrap=memory_read,--wrap=memory_word,--wrap=proc_read,--wrap=proc_read_each
