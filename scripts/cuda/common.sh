# What check-cuda and make-gpu-bundle share.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
work=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}/cuda")
cases=$(realpath -m "${TORCH_CASES:-$root/tests/conformance/cases}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$work"

# Installs one of NVIDIA's wheels, and prints its folder.
install_wheel() {
    local folder=$work/${1/==/-}
    if [ ! -d "$folder" ]; then
        PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check \
            --target "$scratch/wheel" "$1" >&2 && mv "$scratch/wheel" "$folder" || return
    fi
    echo "$folder"
}

# Runs cargo with these arguments, and links each program that it builds into $scratch/programs under its own name.
build_programs() {
    mkdir -p "$scratch/programs"
    (cd "$root" && cargo "$@" --locked --message-format=json-render-diagnostics) >"$scratch/messages"
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' "$scratch/messages" | while read -r program; do
        ln -s "$program" "$scratch/programs/$(basename "$program" | cut -d- -f1)"
    done
}

# Optimising the host code would cost more time than it saves.
build_tests() {
    build_programs test --no-run --workspace --features cuda,distributed,fft,gguf,linalg \
        --test cuda --test conformance --test tiny --test distributed \
        --config profile.test.package.tenshape-core.opt-level=0
}
