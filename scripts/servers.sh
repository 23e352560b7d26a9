# shellcheck shell=bash disable=SC2034
# Getting and running nats-server.

# The Debian releases that have nats-server 2.10.27, the oldest that Busway supports, and 2.15, which
# the chart ships. Debian 12's own server is too old.
server_suites=(trixie sid)

# program_from RELEASE FILE prints the path of that release's program. It unpacks the package of the
# same name under build/, with an apt state of its own, and changes nothing on the system.
program_from() {
  local root=$PWD/build/servers/$1 package=${2##*/} mirror
  if [[ ! -x $root/$2 ]]; then
    echo "Downloading $package from Debian $1 into $root" >&2
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
      grep -m1 '/debian/$' || true)
    mkdir -p "$root"/{lists/partial,cache/archives/partial,sources}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" \
      >"$root/sources/debian.list"
    local apt=(apt-get -qq -o "Dir::State::lists=$root/lists" -o "Dir::Cache=$root/cache"
      -o Dir::State::status=/dev/null -o Dir::Etc::sourcelist=/dev/null
      -o "Dir::Etc::sourceparts=$root/sources" -o "APT::Sandbox::User=$(id -un)"
      -o Acquire::Languages=none)
    (cd "$root" && "${apt[@]}" update && "${apt[@]}" download "$package" &&
      dpkg-deb -x "$package"_*.deb . && rm -r lists cache) >&2 || return
  fi
  echo "$root/$2"
}

nats_server_from() { program_from "$1" usr/sbin/nats-server; }

# Puts the server that NATS_SERVER names, or else the oldest supported one, first on the PATH.
need_nats_server() {
  need debian-archive-keyring
  NATS_SERVER=${NATS_SERVER:-$(nats_server_from "${server_suites[0]}")}
  export NATS_SERVER
  PATH=$(dirname "$NATS_SERVER"):$PATH
}

# Runs a command with the address of a fresh server on loopback as its last argument.
with_nats_server() (
  store=$(mktemp -d)
  "$NATS_SERVER" -js -sd "$store" -a 127.0.0.1 -p -1 -l "$store/log" &
  # nats-server 2.10 exits with status 1 on SIGTERM, and with 0 on SIGINT.
  trap 'kill -INT $! && wait $!; rm -r "$store"' EXIT
  until grep -qs 'Server is ready' "$store/log"; do
    kill -0 $!
    sleep 0.05
  done
  "$@" "nats://$(sed -n 's/.*Listening for client connections on //p' "$store/log")"
)
