# shellcheck shell=bash
# For the benchmarks that time whole commands. Sourcing it moves to a new folder inside the build
# folder, $1, which goes when the script ends.

scratch=$(mktemp -d "$1/scratch-XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

clean() { rm -rf "${scratch:?}"/*; }
calculate() { awk "BEGIN { printf \"%.2f\", $1 }"; }
row() { printf '%s\t%s\t%s\t%s\t%s\t%s\n' "$@"; }

# best_us PREPARE COMMAND...: the command's best wall time in five runs. The file `output` is left
# with what it printed.
best_us() {
    local -r prepare=$1
    local -i round start took best=0
    shift
    for ((round = 0; round < 5; round++)); do
        "$prepare"
        start=${EPOCHREALTIME/[.,]/}
        "$@" >output 2>&1 || { cat output >&2 && exit 1; }
        took=$((${EPOCHREALTIME/[.,]/} - start))
        if ((best == 0 || took < best)); then best=$took; fi
    done
    echo "$best"
}

best_ms() {
    local took
    took=$(best_us "$@") || exit
    calculate "$took / 1000"
}
