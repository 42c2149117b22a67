# shellcheck shell=bash
# Sourced by the other scripts. Moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# What does not come from a Debian package lives here, outside the checkout, so that clones share it.
export LOCKSTEP_TOOLS=${LOCKSTEP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/lockstep}
# Debian's python3-* packages are for this interpreter, whichever comes first on PATH.
export PYTHON=/usr/bin/python3
export PATH=$PATH:/usr/sbin:/sbin
# After scripts/setup --user, the compilers and tools are conda-forge's.
[[ ! -L build/environment ]] || PATH=$(readlink build/environment)/bin:$PATH

have() { command -v "$1" >/dev/null; }
