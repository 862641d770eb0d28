# shellcheck shell=bash
# Sourced by the other scripts: moves to the repository's root, and checks for tools.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

say() { printf '\n==> %s\n' "$*"; }

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

where_to_get() {
    case $1 in
        cargo | rustc) echo https://rustup.rs ;;
        cc) echo "a C compiler, such as gcc or clang" ;;
        c++) echo "a C++ compiler, such as g++ or clang" ;;
        cargo-fuzz) echo "cargo install cargo-fuzz" ;;
        helm) echo https://helm.sh/docs/intro/install/ ;;
        kind) echo https://kind.sigs.k8s.io/docs/user/quick-start/#installation ;;
        kubectl) echo https://kubernetes.io/docs/tasks/tools/ ;;
        ip) echo "the package iproute2" ;;
        nsenter | unshare) echo "the package util-linux" ;;
        *) echo "your system's packages" ;;
    esac
}

# need TOOL...: stops unless all are installed, and names every one that is not.
need() {
    local tool missing=
    for tool; do
        command -v "$tool" >/dev/null || missing+=$'\n'"  $tool: $(where_to_get "$tool")"
    done
    [[ -z $missing ]] || die "Install these first:$missing"
}

need_docker() {
    docker info >/dev/null 2>&1 || die \
        "This needs Docker, which is not installed or not running: https://docs.docker.com/get-started/get-docker/" \
        "Without Docker, \`cargo run --release\` starts the broker alone, on localhost:5672."
}

# install_rabbitmq VARIABLE: prints the conda environment that has it. VARIABLE is the way around this.
install_rabbitmq() {
    local version=4.2.5 prefix
    prefix=$(realpath -m "${CARGO_TARGET_DIR:-target}")/rabbitmq-$version
    if [[ ! -x $prefix/bin/rabbitmq-server ]]; then
        command -v micromamba >/dev/null || die \
            "Installing RabbitMQ $version needs micromamba: https://mamba.readthedocs.io" \
            "Or set $1 to a conda environment that has it."
        micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge "rabbitmq-server=$version" >&2 || die "Cannot install RabbitMQ."
    fi
    echo "$prefix"
}
