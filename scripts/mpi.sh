# Installs Debian's two MPIs, and starts jobs that stay on this machine's loopback.

if ! command -v mpirun.openmpi >/dev/null || ! command -v mpirun.mpich >/dev/null; then
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --yes --no-install-recommends openmpi-bin mpich >/dev/null
fi

# MPICH talks through UCX. hwloc would look for displays.
export UCX_TLS=self,sm HWLOC_COMPONENTS=-gl,-opencl

# Sets the array `mpirun` to the command for `openmpi` or `mpich`, which ends in `-n RANKS`. A third argument chooses
# Open MPI's transport.
mpirun_for() {
    mpirun=("$(realpath "$(dirname "${BASH_SOURCE[0]}")")/on-loopback")
    if [ "$1" = openmpi ]; then
        mpirun+=(mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none -H localhost:4 --mca pml ob1
            --mca btl "self,${3:-vader}" --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo -n "$2")
    else
        mpirun+=(mpirun.mpich -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -n "$2")
    fi
}
