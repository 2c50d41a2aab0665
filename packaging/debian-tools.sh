# shellcheck shell=bash
# Installs the Debian packages that a script needs, as root or through sudo.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Each argument is PROGRAM=PACKAGE. A package is installed only if its program is missing.
install_missing() {
    local missing=() pair
    for pair in "$@"; do
        PATH=$PATH:/usr/sbin command -v "${pair%=*}" >/dev/null || missing+=("${pair#*=}")
    done
    ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
    local server
    if ! command -v apt-get >/dev/null; then
        echo "Install what these Debian packages hold, then run this again: $*" >&2
        exit 2
    fi
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
    # Debian starts these servers as it installs them, some for the whole network. The tests start their own.
    for server in docker-registry postgresql prometheus; do
        if [[ " $* " == *" $server "* && -d /run/systemd/system ]]; then
            as_root systemctl disable --now "$server"
        fi
    done
}
