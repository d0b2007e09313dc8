# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# What the shell scripts share. Sourcing it moves to the top of the tree.

set -euo pipefail
PYTHONS=$(realpath -m "${OBJSNOOP_PYTHONS:-$(dirname "${BASH_SOURCE[0]}")/../.pythons}")
export OBJSNOOP_PYTHONS=$PYTHONS
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 1
}

need_root() {
	((EUID == 0)) || die "$1 needs root: run it with sudo"
}

# What root builds under sudo would otherwise block the user's next make.
give_back_build() {
	if ((EUID == 0)) && [[ ${SUDO_UID:-} && -d build ]]; then
		chown -R -h --reference=. build
	fi
}

build() {
	make --no-print-directory -j"$(nproc)" "$@"
}
