#!/usr/bin/env bash
# Uses Busway as another project would: installed from the build in $1, by FetchContent, and as
# shared libraries. With `installed` as $2, it leaves out the last two, which build Busway again.
set -euo pipefail
build=$(realpath "$1")
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/servers.sh
source scripts/servers.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r tests/package/consumer "$work/shop"
cp examples/billing.cc "$work/shop"

# As on a machine that has only what the bus needs.
bus_only=(-DCMAKE_DISABLE_FIND_PACKAGE_{CURL,prometheus-cpp,CLI11,doctest,rapidcheck}"=ON")
no_boost=-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

quietly() {
  "$@" >"$work/output" 2>&1 || { cat "$work/output" >&2 && fail "$*"; }
}

# build_shop NAME [CMAKE_OPTION...]
build_shop() {
  quietly cmake -S "$work/shop" -B "$work/$1" -G Ninja "${@:2}"
  quietly cmake --build "$work/$1" --parallel "$(nproc)"
}

check_example() {
  local expected='acme spent 4200 micro-USD'
  [[ $(cd "$work" && "$1") == "$expected" ]] || fail "$1 in a folder"
  with_nats_server "$1" >"$work/printed"
  [[ $(<"$work/printed") == "$expected" ]] || fail "$1 on JetStream"
  if grep -E 'boost|curl|prometheus' <<<"$(ldd "$1")"; then fail "$1 links too much"; fi
}

# check_embedded PROGRAM
check_embedded() {
  [[ $("$1" "$1.data" 2>/dev/null) == 1 ]] || fail "$1 does not run the service"
}

# check_pkg_config PREFIX: links the objects that `service_component` compiled, to save time.
check_pkg_config() (
  PKG_CONFIG_PATH=$(dirname "$(find "$1" -name busway.pc)")
  export PKG_CONFIG_PATH LD_LIBRARY_PATH=$PKG_CONFIG_PATH/..
  objects=$work/embedding/CMakeFiles
  read -ra flags <<<"$(pkg-config --cflags busway)"
  quietly c++ -std=c++23 -M "$work/shop/billing.cc" "${flags[@]}"
  read -ra flags <<<"$(pkg-config --libs busway)"
  quietly c++ "$objects/billing.dir/billing.cc.o" -o "$1-billing" "${flags[@]}"
  check_example "$1-billing"
  read -ra flags <<<"$(pkg-config --libs busway-service)"
  quietly c++ "$objects/embedded.dir/embedded.cc.o" -o "$1-embedded" "${flags[@]}"
  check_embedded "$1-embedded"
)

installed() {
  quietly cmake --install "$build" --prefix "$work/first-prefix"
  mv "$work/first-prefix" "$work/prefix"
  [[ $("$work/prefix/bin/busway" --version) =~ ^busway\ [0-9.]+$ ]] || fail "busway --version"
  protoc -I"$work/prefix/include" -o /dev/null busway/catalog.proto busway/wire.proto
  build_shop installed -DCMAKE_PREFIX_PATH="$work/prefix" "${bus_only[@]}" "$no_boost"
  # Boost's own symbol names would clash with those of another version in the user's program.
  if find "$work/prefix" -name '*.a' -exec nm {} + | grep -E ' _ZN?K?5boost'; then
    fail "the libraries have symbols in Boost's namespace"
  fi
  check_example "$work/installed/billing"
}

service_component() {
  build_shop embedding -DCMAKE_PREFIX_PATH="$work/prefix" -DCOMPONENTS=service "$no_boost"
  check_embedded "$work/embedding/embedded"
}

pkg_config_files() {
  check_pkg_config "$work/prefix"
}

debian_packages() {
  quietly cpack --config "$build/CPackConfig.cmake" -B "$work/debs"
  local program=("$work"/debs/busway_*.deb) library=("$work"/debs/libbusway-dev_*.deb) name
  for name in ca-certificates libcurl libnats libprotobuf libsqlite3 libssl; do
    [[ $(dpkg-deb -f "${program[0]}" Depends) == *"$name"* ]] || fail "no dependency on $name"
  done
  quietly apt-get install --simulate "${program[0]}" "${library[0]}"
  dpkg-deb -x "${program[0]}" "$work/root"
  dpkg-deb -x "${library[0]}" "$work/root"
  build_shop packaged -DCMAKE_PREFIX_PATH="$work/root/usr" "${bus_only[@]}"
  check_example "$work/packaged/billing"
}

# with_unit FOLDER COMMAND...: runs it while the packaged unit's ExecStart serves the folder.
with_unit() (
  PATH=$work/root/usr/bin:$PATH
  start=$(sed -n 's/^ExecStart=//p' "$work/root/usr/lib/systemd/system/busway.service")
  rm -f "$1.log"
  STATE_DIRECTORY=$1 BUSWAY_LISTEN=127.0.0.1:0 sh -c "exec $start" 2>"$1.log" &
  trap 'kill $! && wait $!' EXIT
  until BUSWAY_SERVER=$(grep -so 'http://[0-9.:]*' "$1.log"); do
    kill -0 $!
    sleep 0.05
  done
  BUSWAY_KEY=$(cat "$work/state/admin.key")
  export BUSWAY_SERVER BUSWAY_KEY
  "${@:2}"
)

# As docs/deployment.md says.
fill_and_back_up() {
  quietly busway webhooks create https://receiver.example/ --name sealed --type never.published
  seq 1000 | quietly busway pub --type order.paid
  busway sub --from-start --count 1000 >"$work/log"
  quietly busway backup --data "$work/state" "$work/backup"
}

check_restored() {
  timeout 30 busway sub --from-start --count 1000 | cmp - "$work/log"
  quietly busway webhooks show sealed
}

unit_and_backup() {
  with_unit "$work/state" fill_and_back_up
  rm "$work/state"/*
  cp "$work/backup"/* "$work/state"
  chown --reference="$work/state/" "$work/state"/*
  with_unit "$work/state" check_restored
}

fetched() {
  # A repository of the working tree, so that what is not committed yet is tested too.
  local git=(git --git-dir "$work/busway.git" -c user.name=test -c user.email=test@example.com)
  git init --quiet --bare --initial-branch main "$work/busway.git"
  "${git[@]}" --work-tree . add --all
  "${git[@]}" --work-tree . commit --quiet --no-gpg-sign --message Snapshot
  build_shop fetched -DREPOSITORY="file://$work/busway.git" "${bus_only[@]}" \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON
  check_example "$work/fetched/billing"
  for folder in bench cli client http service examples tests; do
    [[ ! -e $work/fetched/_deps/busway-build/$folder ]] || fail "FetchContent builds $folder/"
  done
}

# This continues the build of `fetched`, whose objects are position-independent and so are reused.
shared_libraries() {
  local prefix=$work/shared
  build_shop fetched -U 'CMAKE_DISABLE_FIND_PACKAGE_*' -DBUILD_SHARED_LIBS=ON -DBUSWAY_INSTALL=ON \
    -DBUSWAY_PROGRAM=ON
  quietly cmake --install "$work/fetched" --prefix "$work/first-prefix"
  mv "$work/first-prefix" "$prefix"
  rm -r "$work/fetched"
  [[ $(ldd "$prefix/bin/busway") == *"$prefix/"*libbusway_service.so* ]] || fail "not shared"
  quietly with_nats_server "$prefix/bin/busway" demo --nats
  build_shop shared-shop -DCMAKE_PREFIX_PATH="$prefix" -DCOMPONENTS=service "$no_boost"
  check_example "$work/shared-shop/billing"
  check_embedded "$work/shared-shop/embedded"
  check_pkg_config "$prefix"
}

checks=(installed service_component pkg_config_files debian_packages unit_and_backup)
[[ ${2:-} == installed ]] || checks+=(fetched shared_libraries)
for check in "${checks[@]}"; do
  SECONDS=0
  "$check"
  echo "passed in $SECONDS s: $check"
done
