# Usage: $(call conda_install,FOLDER,PACKAGES). One at a time, since they share micromamba's cache.
define conda_install
@command -v micromamba >/dev/null || { echo "cannot install $(2): micromamba is not on PATH;" \
  "install it as https://mamba.readthedocs.io describes" >&2; exit 1; }
@mkdir -p build
flock build micromamba create --quiet --yes --prefix "$(abspath $(1))" --override-channels --channel conda-forge $(2)
endef
