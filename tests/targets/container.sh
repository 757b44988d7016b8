#!/bin/sh
# Usage: unshare --mount [--pid --fork] container.sh EMPTY_FOLDER PYTHON_PREFIX SCRIPT
# Runs SCRIPT in a root of its own, under paths that the host does not have, and with no /proc.
set -eu

mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir -p usr contained/python old
mount --bind -o ro /usr usr
mount --bind -o ro "$2" contained/python
ln -s usr/bin usr/lib usr/lib64 .
cp "$3" contained/app.py
PATH=$PATH:/usr/sbin:/sbin pivot_root . old
exec /contained/python/bin/python /contained/app.py
