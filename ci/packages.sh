# shellcheck shell=bash
# Installs what the scripts beside it need and the machine lacks. They source it from the top of
# the checkout.

readonly -a build_packages=(cmake ninja-build pkg-config gcc libc6-dev protobuf-c-compiler)
readonly -a report_libraries=(libdw-dev libelf-dev libiberty-dev libjansson-dev libprotobuf-c-dev zlib1g-dev)
readonly -a test_libraries=(libcmocka-dev libffi-dev libtcc-dev)

# Tools from outside Debian go here, and tests and benchmarks find them by this variable.
export JITSCOPE_TOOLS="${JITSCOPE_TOOLS:-$PWD/build/tools}"

# Prints the entries of the packages.txt files given: a Debian package, npm:NAME@VERSION, or
# conda:FOLDER SPEC, one to a line.
listed_in() {
    sed -E '/^\s*(#|$)/d' "$@" </dev/null
}

cross_packages() {
    local -r architecture=$1 triplet=$2
    printf '%s\n' "gcc-$triplet" "g++-$triplet" qemu-user "libstdc++6:$architecture" \
        "${report_libraries[@]/%/:$architecture}" "${test_libraries[@]/%/:$architecture}"
}

host_packages() {
    printf '%s\n' g++ tcc "${report_libraries[@]}" "${test_libraries[@]}"
}

sim_packages() {
    host_packages
    printf '%s\n' libunicorn-dev libcapstone-dev
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
    case $1 in
    # These often come from elsewhere, and Debian's would conflict with them.
    nodejs) command -v node >/dev/null ;;
    npm) command -v npm >/dev/null ;;
    *) [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]] ;;
    esac
}

install_debian() {
    local -a missing=()
    local package native
    if ! command -v apt-get >/dev/null; then
        echo "This needs what Debian calls: $*" >&2
        return
    fi
    native=$(dpkg --print-architecture)
    for package in "$@"; do
        # Without an architecture, a foreign copy of a library would count as installed.
        if [[ $package == lib*-dev ]]; then
            is_installed "$package:$native" || is_installed "$package:all" || missing+=("$package")
        else
            is_installed "$package" || missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}" >&2
    for package in "${missing[@]}"; do
        if [[ $package == *:* ]] && ! dpkg --print-foreign-architectures | grep -qx "${package#*:}"; then
            as_root dpkg --add-architecture "${package#*:}"
        fi
    done
    as_root apt-get -qq update >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install -y --no-install-recommends "${missing[@]}" >/dev/null
}

install_npm() {
    [[ -d $JITSCOPE_TOOLS/npm/node_modules/${1%@*} ]] && return
    mkdir -p "$JITSCOPE_TOOLS/npm"
    npm install --silent --ignore-scripts --prefix "$JITSCOPE_TOOLS/npm" "$1" >&2
}

install_conda() {
    local -r spec=${1#* }
    local folder=${1%% *}
    folder=$JITSCOPE_TOOLS/${folder%%[=<>]*}
    [[ -d $folder/conda-meta ]] && return
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$folder" --override-channels -c conda-forge "$spec" >&2
    else
        echo "Without micromamba, what needs conda-forge's $spec is skipped." >&2
    fi
}

# Reads entries like those of packages.txt from standard input.
install_listed() {
    local -a entries debian=()
    local entry
    mapfile -t entries < <(sort -u)
    for entry in "${entries[@]}"; do
        case $entry in
        npm:*) debian+=(nodejs npm) ;;
        conda:*) ;;
        *) debian+=("$entry") ;;
        esac
    done
    install_debian "${build_packages[@]}" "${debian[@]}"
    for entry in "${entries[@]}"; do
        case $entry in
        npm:*) install_npm "${entry#npm:}" ;;
        conda:*) install_conda "${entry#conda:}" ;;
        esac
    done
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}
