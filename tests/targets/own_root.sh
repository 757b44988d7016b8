#!/bin/sh
# Usage: unshare --mount own_root.sh EMPTY_FOLDER PROGRAM [ARGUMENT...]
# Runs PROGRAM in a root that has only /usr and /proc, as in a container with the host's PIDs.
set -eu

mount -t tmpfs tmpfs "$1"
cp "$2" "$1/program"
cd "$1"
shift 2
mkdir usr proc old
mount --bind -o ro /usr usr
mount -t proc proc proc
ln -s usr/bin usr/lib usr/lib64 .
PATH=$PATH:/usr/sbin:/sbin pivot_root . old
exec /program "$@"
