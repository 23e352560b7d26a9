# shellcheck shell=bash disable=SC2034
# What ./dev installs, and how.

# Debian 12's default Boost is too old.
boost=$(if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then echo 1.81; fi)

build_packages=(
  ninja-build ccache pkg-config
  libcli11-dev libfmt-dev liblz4-dev libnats-dev libprotobuf-dev
  protobuf-compiler libpcre2-dev libre2-dev libsimdjson-dev libssl-dev
  "libboost$boost-dev" libcurl4-openssl-dev libsqlite3-dev libzstd-dev prometheus-cpp-dev
)
test_packages=(
  doctest-dev librapidcheck-dev openssl python3 curl chromium
  golang-go golang-github-nats-io-go-nats-dev libhiredis-dev libzmq3-dev
)
packaging_packages=(dpkg-dev file)
bench_packages=(jq)
lint_packages=(clang-format-22 clang-tidy-22 flake8 git jq mypy shellcheck)
fuzz_packages=(clang-22 libclang-rt-22-dev llvm-22)
browser_packages=(firefox-esr)
chaos_packages=(iproute2 nftables)
chart_packages=(debian-archive-keyring openssl python3 python3-yaml)
pod_packages=("${chaos_packages[@]}" bubblewrap jq procps)

# From conda-forge, since Debian has no Helm, no API server and no Valkey.
bench_tools=(valkey-server)
chart_tools=(kubernetes-helm=4.2)
kubernetes_tools=(etcd kubernetes-client=1.34 kubernetes-server=1.34)

# Debian installs nft there, which is not on a user's PATH.
PATH=$PATH:/usr/sbin

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need() {
  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "./dev installs with apt. Elsewhere, get these and use CMake: ${missing[*]}" >&2
    return 1
  fi
  echo "Installing: ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_node_modules() {
  if [[ ! tests/node/node_modules/.package-lock.json -nt tests/node/package-lock.json ]]; then
    echo "Installing the npm packages in tests/node/package.json" >&2
    npm --prefix tests/node ci --loglevel=error --ignore-scripts --no-audit --no-fund >&2
  fi
}

# need_from_conda FOLDER PACKAGE...: installs them under build/tools, and puts them on the PATH.
need_from_conda() {
  local prefix=$PWD/build/tools/$1
  shift
  if [[ $(cat "$prefix/installed" 2>/dev/null) != "$*" ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "This needs micromamba on the PATH, to get these from conda-forge: $*" >&2
      echo "https://mamba.readthedocs.io says how to install it." >&2
      return 1
    fi
    echo "Installing from conda-forge into $prefix: $*" >&2
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@" >&2
    echo "$*" >"$prefix/installed"
  fi
  PATH=$prefix/bin:$PATH
}
