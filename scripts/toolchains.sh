#!/bin/bash
# `. toolchains.sh FAMILY` enters .toolchains/FAMILY and defines how to fill it. What cannot be had
# leaves its reason in NAME.missing; the tests that need it are skipped with that reason.

family=$1
mkdir -p "$(dirname "$0")/../.toolchains/$family" || exit 1
cd -P "$(dirname "$0")/../.toolchains/$family" || exit 1
apt_state=$PWD/apt.$$
trap 'rm -rf "$apt_state"' EXIT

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

# debian_apt SUITE ARCHITECTURE COMMAND...: run apt-get or apt-cache on lists of our own, from the
# mirror that this machine uses. It sees no package as installed, and changes nothing of the machine's.
debian_apt()
{
	local suite=$1 architecture=$2 program=$3 state=$apt_state/$1-$2 mirror options

	shift 3
	options=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-
		-o "Dir::State::lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
		-o Dir::Cache::pkgcache=pkgcache.bin -o Debug::NoLocking=true
		-o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture")
	if [ ! -e "$state/updated" ]; then
		# shellcheck disable=SC2016
		mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
		if [ -z "$mirror" ]; then
			echo "this comes from Debian, and apt knows no mirror of it" >&2
			return 1
		fi
		mkdir -p "$state/lists/partial" || return
		echo "deb [target=Packages signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
			"$mirror $suite main" >"$state/sources.list"
		apt-get "${options[@]}" update >&2 && touch "$state/updated" || return
	fi
	"$program" "${options[@]}" "$@"
}

# from_debian FOLDER SUITE ARCHITECTURE PACKAGE...: unpack these packages, without their dependencies.
# FOLDER/shlibs says which package has each library, for dpkg-shlibdeps.
from_debian()
{
	local folder=$1 suite=$2 architecture=$3 debs deb

	shift 3
	mkdir -p "$folder" "$apt_state" && debs=$(mktemp -d -p "$apt_state") || return
	(cd "$debs" && debian_apt "$suite" "$architecture" apt-get download "$@") || return
	for deb in "$debs"/*.deb; do
		dpkg-deb --info "$deb" shlibs >>"$folder/shlibs" 2>/dev/null
		dpkg-deb --extract "$deb" "$folder" && rm "$deb" || return
	done
}
