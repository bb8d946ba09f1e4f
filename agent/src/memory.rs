//! How much of its memory limit the container uses, by its cgroup.
//!
//! The kubelet's "working set" includes the page cache that was used recently. The kernel frees that before it kills
//! anything, so here no page cache counts. Files in a memory-backed volume do count, since they cannot be freed.

use std::{fs, path::Path};

use lifecycle_plan::check::Memory;

use crate::{
    failure::{Failure, Unusable},
    paths,
};

/// cgroup v1 has a number close to `i64::MAX` for no limit.
const NO_LIMIT: u64 = 1 << 60;

pub fn check(Memory { below_percent }: Memory) -> Result<(), Failure> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let (used, limit) = usage(&paths::cgroups(), &memberships).ok_or(Unusable::NoMemoryLimit)?;
    let is_below = u128::from(used) * 100 < u128::from(limit) * u128::from(below_percent);
    if is_below { Ok(()) } else { Err(Failure::MemoryUsed { used, limit }) }
}

/// The bytes in use, and the limit.
fn usage(root: &Path, memberships: &str) -> Option<(u64, u64)> {
    // Most containers see their own cgroup as the root. A privileged one may see the node's.
    let nearest = |root: &Path, controller: &str, read: fn(&Path) -> Option<(u64, u64)>| {
        let mut entries = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        let own = entries.find(|(controllers, _)| controllers.split(',').any(|it| it == controller));
        Path::new(own.map_or("", |(_, path)| path)).ancestors().find_map(|path| read(&root.join(path)))
    };
    nearest(&root.join("memory"), "memory", version_1).or_else(|| nearest(root, "", version_2))
}

fn version_1(cgroup: &Path) -> Option<(u64, u64)> {
    let limit = limit(cgroup, "memory.limit_in_bytes")?;
    // This version does not say which part of the kernel's memory caches directory entries.
    let kernel = number(cgroup, "memory.kmem.usage_in_bytes").unwrap_or(0);
    let cached = statistics(cgroup, &["total_active_file", "total_inactive_file"])?;
    Some((number(cgroup, "memory.usage_in_bytes")?.saturating_sub(cached.saturating_add(kernel)), limit))
}

fn version_2(cgroup: &Path) -> Option<(u64, u64)> {
    let limit = limit(cgroup, "memory.max")?;
    let cached = statistics(cgroup, &["active_file", "inactive_file", "slab_reclaimable"])?;
    Some((number(cgroup, "memory.current")?.saturating_sub(cached), limit))
}

fn limit(cgroup: &Path, file: &str) -> Option<u64> {
    number(cgroup, file).filter(|limit| (1..NO_LIMIT).contains(limit))
}

fn number(cgroup: &Path, file: &str) -> Option<u64> {
    fs::read_to_string(cgroup.join(file)).ok()?.trim().parse().ok()
}

/// The sum of these lines of `memory.stat`.
fn statistics(cgroup: &Path, keys: &[&str]) -> Option<u64> {
    let all = fs::read_to_string(cgroup.join("memory.stat")).ok()?;
    let wanted = all.lines().filter_map(|line| line.split_once(' ')).filter(|(key, _)| keys.contains(key));
    wanted.map(|(_, value)| value.parse::<u64>().ok()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage_with(memberships: &str, files: &[(&str, &str)]) -> Option<(u64, u64)> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        usage(root.path(), memberships)
    }

    #[test]
    fn version_2_is_read_in_the_nearest_cgroup_that_has_a_limit() {
        let stat = "anon 300\nfile 650\nshmem 50\ninactive_file 200\nactive_file 400\nslab_reclaimable 20\n";
        let own = [("memory.max", "1000\n"), ("memory.current", "990\n"), ("memory.stat", stat)];
        assert_eq!(usage_with("0::/\n", &own), Some((370, 1000)));
        assert_eq!(
            usage_with("0::/init.scope\n", &[&own[..], &[("init.scope/memory.max", "max\n")]].concat()),
            Some((370, 1000))
        );
        let of_node =
            [("pod/app/memory.max", "1000"), ("pod/app/memory.current", "990"), ("pod/app/memory.stat", stat)];
        assert_eq!(usage_with("0::/pod/app\n", &of_node), Some((370, 1000)));
        assert_eq!(usage_with("0::/\n", &[own[1], own[2], ("memory.max", "max\n")]), None);
    }

    #[test]
    fn version_1_is_read_at_the_root_that_a_container_sees() {
        let files = |limit| {
            [
                ("memory/memory.limit_in_bytes", limit),
                ("memory/memory.usage_in_bytes", "990\n"),
                ("memory/memory.kmem.usage_in_bytes", "40\n"),
                ("memory/memory.stat", "active_file 1\ntotal_inactive_file 200\ntotal_active_file 400\n"),
            ]
        };
        let memberships = "5:cpu,cpuacct:/other\n4:memory:/kubepods/pod1/abc\n0::/\n";
        assert_eq!(usage_with(memberships, &files("1000\n")), Some((350, 1000)));
        assert_eq!(usage_with(memberships, &files("9223372036854771712\n")), None);
    }
}
