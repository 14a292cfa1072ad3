#!/bin/bash
# `. toolchains.sh FAMILY` enters .toolchains/FAMILY and defines how to fill it. What cannot be had
# leaves its reason in NAME.missing; the tests that need it are skipped with that reason.

family=$1
mkdir -p "$(dirname "$0")/../.toolchains/$family" || exit 1
cd -P "$(dirname "$0")/../.toolchains/$family" || exit 1

# provide NAME VERSION COMMAND...: run COMMAND, which makes NAME, unless that version is there.
provide()
{
	local name=$1 version=$2 output

	shift 2
	[ -e "$name" ] && [ "$(cat "$name.version" 2>/dev/null)" = "$version" ] && return
	printf '  %-7s %s\n' FETCH ".toolchains/$family/$name ($version)"
	rm -rf "$name" "$name.version" "$name.missing"
	if output=$("$@" 2>&1); then
		echo "$version" >"$name.version"
	else
		rm -rf "$name"
		tail -n 3 <<<"$output" | tee "$name.missing" >&2
	fi
}

# from_conda NAME PACKAGE=VERSION FOLDER: install a package, and link NAME to a folder of it.
from_conda()
{
	local client prefix=$PWD/environments/$1

	if ! client=$(command -v micromamba || command -v mamba || command -v conda); then
		echo "$2 comes from conda-forge: install micromamba, mamba or conda"
		return 1
	fi
	rm -rf "$prefix"
	"$client" create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$2" &&
		ln -s "environments/$1/$3" "$1"
}
