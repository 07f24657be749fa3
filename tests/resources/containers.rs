//! The memory check and the buffer cache keep to a container's limit. The kernel's files are mocks.

use crate::{LIVE, MIB, child::in_forked_child, take_turn};
use std::{fs, path::Path, sync::atomic::Ordering};
use tenshape::{__testing::mock_cgroups, DType, Device, DynTensor, ErrorKind, Result, empty_cache};

type Files<'a> = &'a [(&'a str, &'a str)];

const GROUPS: &str = "proc/self/cgroup";
const MOUNTS: &str = "proc/self/mountinfo";
const V2_MOUNT: &str =
    "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 21 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 none rw\n";
/// 256 MiB.
const LIMIT: &str = "268435456\n";
const NO_V1_LIMIT: &str = "9223372036854771712\n";

/// Docker's container with cgroup v2, which sees its own group as the root.
const CONTAINER: Files<'_> = &[
    (GROUPS, "0::/\n"),
    (MOUNTS, V2_MOUNT),
    ("sys/fs/cgroup/memory.max", LIMIT),
    ("sys/fs/cgroup/memory.swap.max", "0\n"),
];

/// Runs `body` in a process of its own, which sees these files. It is given their root.
fn confined(files: Files<'_>, body: impl FnOnce(&Path)) {
    let (_turn, root) = (take_turn(), tempfile::tempdir().unwrap());
    for (name, text) in files {
        let file = root.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    in_forked_child(|| {
        mock_cgroups(root.path());
        body(root.path());
    });
}

fn mebibytes(count: usize) -> Result<DynTensor> {
    DynTensor::empty(&[count, MIB], DType::U8, Device::Cpu)
}

fn assert_limit_is_256_mib(_: &Path) {
    assert!(mebibytes(200).is_ok());
    assert_eq!(mebibytes(300).err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
}

#[test]
fn a_tensor_above_the_limit_is_an_error_until_the_limit_is_raised() {
    confined(CONTAINER, |root| {
        assert_limit_is_256_mib(root);
        fs::write(root.join("sys/fs/cgroup/memory.max"), "max\n").unwrap();
        assert!(mebibytes(300).is_ok());
    });
}

#[test]
fn the_tightest_of_nested_groups_counts() {
    let files = [
        (GROUPS, "0::/pods/pod:1/job\n"),
        (MOUNTS, V2_MOUNT),
        ("sys/fs/cgroup/pods/memory.max", "1073741824\n"),
        ("sys/fs/cgroup/pods/memory.swap.max", "0\n"),
        ("sys/fs/cgroup/pods/pod:1/memory.max", LIMIT),
        ("sys/fs/cgroup/pods/pod:1/job/memory.max", "max\n"),
        ("sys/fs/cgroup/pods/other/memory.max", "4096\n"),
    ];
    confined(&files, assert_limit_is_256_mib);
}

#[test]
fn version_1_is_read_wherever_it_is_mounted() {
    let groups = (GROUPS, "5:cpu,cpuacct:/other\n4:memory:/my\\x2djobs/a b\n0::/\n");
    let host = "40 36 0:36 / /cg rw - cgroup cgroup rw,memory\n41 36 0:37 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n";
    let on_the_host = [
        groups,
        (MOUNTS, host),
        ("cg/my\\x2djobs/memory.limit_in_bytes", LIMIT),
        ("cg/my\\x2djobs/memory.memsw.limit_in_bytes", LIMIT),
        ("cg/my\\x2djobs/a b/memory.limit_in_bytes", NO_V1_LIMIT),
        ("cpu/memory.limit_in_bytes", "4096\n"),
    ];
    confined(&on_the_host, assert_limit_is_256_mib);

    // Only the container's own group is mounted, and the limit is on one above it.
    let in_a_container = [
        groups,
        (MOUNTS, "40 36 0:36 /my\\134x2djobs/a\\040b /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", NO_V1_LIMIT),
        (
            "sys/fs/cgroup/memory/memory.stat",
            "rss 4096\nhierarchical_memory_limit 268435456\nhierarchical_memsw_limit 268435456\n",
        ),
    ];
    confined(&in_a_container, assert_limit_is_256_mib);
}

#[test]
fn missing_or_damaged_files_and_the_limits_of_others_refuse_nothing() {
    let damaged = [(GROUPS, "nonsense\n0::/\n"), (MOUNTS, V2_MOUNT), ("sys/fs/cgroup/memory.max", "-1 lots")];
    let outside = [CONTAINER, &[(GROUPS, "0::/../other\n")]].concat();
    for files in [&[][..], &damaged, &outside] {
        confined(files, |_| assert!(mebibytes(300).is_ok()));
    }
}

#[test]
fn the_cache_takes_a_small_share_of_what_tensors_leave() {
    confined(CONTAINER, |_| {
        empty_cache();
        let before = LIVE.load(Ordering::Relaxed);
        let held = || LIVE.load(Ordering::Relaxed).saturating_sub(before) / MIB;
        drop(Vec::from_iter((0..100).map(|_| mebibytes(2).unwrap())));
        assert!((32..=64).contains(&held()), "{} MiB", held());

        // With the cache as it is, this would pass the limit.
        let _large = mebibytes(224).unwrap();
        assert!(held() < 240, "{} MiB", held());
    });
}
