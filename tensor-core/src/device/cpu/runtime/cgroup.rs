//! The memory limits of this process's control group, by which Linux confines a container or a service.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// In bytes. `u64::MAX` is no limit.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) memory: u64,
    pub(super) swap: u64,
    pub(super) memory_and_swap: u64,
}

#[derive(Clone, Copy)]
enum Version {
    V1,
    V2,
}

impl Limits {
    /// The tightest limits of the group and those above it, where `root` holds `proc` and `sys`. A file that is missing
    /// or holds no number, such as `max`, sets no limit.
    pub(super) fn read(root: &Path) -> Self {
        let [groups, mounts] = ["cgroup", "mountinfo"].map(|name| text_of(&root.join("proc/self").join(name)));
        let mut limits = Self { memory: u64::MAX, swap: u64::MAX, memory_and_swap: u64::MAX };
        for (version, group) in groups.lines().filter_map(parse_group) {
            for (top, mount_point) in mounts.lines().filter_map(|line| parse_mount(line, version)) {
                // A group outside the mounted part of the hierarchy is not under its limits.
                let Ok(below) = group.strip_prefix(top) else { continue };
                if below.components().any(|part| part == Component::ParentDir) {
                    continue;
                }
                let mount_point = root.join(mount_point.strip_prefix("/").unwrap_or(&mount_point));
                below.ancestors().for_each(|level| limits.tighten(version, &mount_point.join(level)));
            }
        }
        limits
    }

    fn tighten(&mut self, version: Version, folder: &Path) {
        let file = |name: &str| text_of(&folder.join(name));
        let lower = |limit: &mut u64, text: &str| *limit = text.trim().parse().unwrap_or(u64::MAX).min(*limit);
        match version {
            Version::V2 => {
                lower(&mut self.memory, &file("memory.max"));
                lower(&mut self.swap, &file("memory.swap.max"));
            }
            Version::V1 => {
                lower(&mut self.memory, &file("memory.limit_in_bytes"));
                lower(&mut self.memory_and_swap, &file("memory.memsw.limit_in_bytes"));
                // These count the groups above the mount point too, which a container cannot see.
                for (name, value) in file("memory.stat").lines().filter_map(|line| line.split_once(' ')) {
                    match name {
                        "hierarchical_memory_limit" => lower(&mut self.memory, value),
                        "hierarchical_memsw_limit" => lower(&mut self.memory_and_swap, value),
                        _ => {}
                    }
                }
            }
        }
    }
}

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

/// A line of `/proc/self/cgroup`, such as `4:memory:/a/b` or `0::/a/b`, if its hierarchy can limit memory.
fn parse_group(line: &str) -> Option<(Version, &Path)> {
    let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
    let version =
        if controllers.is_empty() { Version::V2 } else { lists_memory(controllers).then_some(Version::V1)? };
    Some((version, Path::new(group)))
}

/// The topmost group that a line of `/proc/self/mountinfo` shows and where it shows it, if it mounts that hierarchy.
fn parse_mount(line: &str, version: Version) -> Option<(PathBuf, PathBuf)> {
    let (mount, filesystem) = line.split_once(" - ")?;
    let is_wanted = match (version, &Vec::from_iter(filesystem.split(' '))[..]) {
        (Version::V1, ["cgroup", _, options]) => lists_memory(options),
        (Version::V2, ["cgroup2", ..]) => true,
        _ => false,
    };
    // The kernel writes a space and a backslash in octal, and systemd's names often hold a backslash.
    let mut paths = mount.split(' ').skip(3).map(|path| path.replace("\\040", " ").replace("\\134", "\\").into());
    paths.next().zip(paths.next()).filter(|_| is_wanted)
}

fn lists_memory(names: &str) -> bool {
    names.split(',').any(|name| name == "memory")
}
