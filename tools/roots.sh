# shellcheck shell=bash
# Other releases of Debian, each in a folder. All of this needs root.

# usage: make_root SUITE FOLDER
make_root() {
  echo "dev: installing Debian $1 in $2"
  debootstrap --variant=minbase "$1" "$2" >"$2.log" || { tail "$2.log" && return 1; }
  rm "$2.log"
  # As in Debian's own images, installing a package starts no service.
  printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$2/usr/sbin/policy-rc.d"
  # It then reaches the mirrors that this machine does.
  local file
  for file in /usr/local/share/ca-certificates /etc/pip.conf /etc/hosts; do
    if [[ -e $file ]]; then cp -r --parents "$file" "$2"; fi
  done
}

# The root stays in build-roots, so that the next run builds only what has changed. Its mounts are
# seen by the command alone, and end with it. usage: run_in_root SUITE [COMMAND...]
run_in_root() {
  if ((EUID != 0)); then
    echo "dev: this needs root" >&2
    return 1
  fi
  install_packages debootstrap git rsync
  local root=$PWD/build-roots/$1
  if [[ ! -e $root/source ]]; then
    rm -rf --one-file-system "$root"
    mkdir -p "$root"
    make_root "$1" "$root"
    mkdir "$root/source"
  fi
  shift
  if (($# == 0)); then set -- sh -c './dev demo && ./dev setup --bridges && ./dev test'; fi
  rsync --archive --delete --filter=':- .gitignore' --exclude=/.git ./ "$root/source/batchloop"
  # shellcheck disable=SC2016  # The inner shell expands these.
  unshare --mount bash -ec '
    mount --bind "$0" "$0"
    for folder in dev proc sys; do mount --rbind "/$folder" "$0/$folder"; done
    if [[ -d ../shared ]]; then mount --mkdir --bind --read-only ../shared "$0/source/shared"; fi
    exec chroot "$0" env --ignore-environment --chdir=/source/batchloop HOME=/root LANG=C.UTF-8 \
      PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@"' "$root" "$@"
}
