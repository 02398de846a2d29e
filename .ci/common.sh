# shellcheck shell=bash
# Shared by the checks in this folder. They use the .venv that the README's test command makes.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1
tools=$PWD/.venv/bin

# build_variant NAME [PIP OPTION...] builds the package into build/NAME/site, and points $site there.
build_variant() {
  site=$PWD/build/$1/site
  "$tools/pip" install -q scikit-build-core pybind11 cmake ninja
  PATH=$tools:$PATH pip install -q --no-deps --no-build-isolation --upgrade --target "$site" . \
    -C "build-dir=build/$1" "${@:2}"
  test -f "$site"/topovote/_core.*so
}

# Points $scratch to an empty folder outside the checkout, for as long as the check runs.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}
