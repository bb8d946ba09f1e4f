//! The container's processes. Its main process is not PID 1 where the Pod shares a PID namespace.

use std::{collections::BTreeSet, fs, io, path::PathBuf, process};

use nix::unistd::Pid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    /// In clock ticks since boot.
    pub started: u64,
    pub pid: Pid,
}

impl Process {
    /// The oldest process of this container that the runtime started, which is what a parent of 0 shows.
    /// In the node's PID namespace that would be the node's init: don't ask there.
    pub fn main() -> Option<Self> {
        others_in_container()
            .filter_map(|pid| {
                let stat = Stat::parse(&read(pid, "stat")?)?;
                (stat.parent == 0).then_some(Self { started: stat.started, pid })
            })
            .min()
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        others_in_container().filter_map(move |pid| {
            let stat = Stat::parse(&read(pid, "stat")?)?;
            (stat.parent == self.pid.as_raw() && !stat.is_zombie).then_some(Self { started: stat.started, pid })
        })
    }

    pub fn session(self) -> Option<i32> {
        Some(Stat::parse(&self.read("stat")?)?.session)
    }

    pub fn path(self, file: &str) -> PathBuf {
        path(self.pid, file)
    }

    pub fn read(self, file: &str) -> Option<String> {
        read(self.pid, file)
    }

    /// The value of one line of `/proc/PID/status`.
    pub fn status(self, key: &str) -> Option<String> {
        let status = self.read("status")?;
        status.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim().to_owned()))
    }

    pub fn is_running(self) -> bool {
        let stat = self.read("stat").and_then(|text| Stat::parse(&text));
        stat.is_some_and(|stat| stat.started == self.started && !stat.is_zombie)
    }
}

fn others_in_container() -> impl Iterator<Item = Pid> {
    let own_cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let all = fs::read_dir("/proc").into_iter().flatten();
    all.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<i32>().ok())
        .filter(|pid| pid.cast_unsigned() != process::id())
        .map(Pid::from_raw)
        .filter(move |pid| read(*pid, "cgroup").is_some_and(|cgroups| is_within(&cgroups, &own_cgroups)))
}

/// The inodes of the sockets that this container's processes have open. `None` if a process does not let the agent see.
pub fn socket_inodes() -> Option<BTreeSet<u32>> {
    let mut inodes = BTreeSet::new();
    // The port on which the agent reports `busy` has no clients to wait for.
    let is_agent = |pid| read(pid, "cmdline").is_some_and(|words| words.starts_with("lifecycle-agent\0"));
    for pid in others_in_container().filter(|pid| !is_agent(*pid)) {
        let links = fs::read_dir(path(pid, "fd")).map(|files| files.map(|file| fs::read_link(file?.path())));
        for link in links.map_or_else(|error| vec![Err(error)], Iterator::collect) {
            match link {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return None,
                link => inodes.extend(
                    link.ok()
                        .and_then(|it| it.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse::<u32>().ok()),
                ),
            }
        }
    }
    Some(inodes)
}

fn path(pid: Pid, file: &str) -> PathBuf {
    format!("/proc/{pid}/{file}").into()
}

/// Lossy, because a process's name is any bytes.
fn read(pid: Pid, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path(pid, file)).ok()?).into_owned())
}

#[derive(Debug, PartialEq, Eq)]
struct Stat {
    is_zombie: bool,
    parent: i32,
    session: i32,
    started: u64,
}

impl Stat {
    fn parse(text: &str) -> Option<Self> {
        // The name before the last bracket may hold spaces and brackets.
        let mut fields = text.rsplit_once(')')?.1.split_whitespace();
        Some(Self {
            is_zombie: fields.next()? == "Z",
            parent: fields.next()?.parse().ok()?,
            session: fields.nth(1)?.parse().ok()?,
            started: fields.nth(15)?.parse().ok()?,
        })
    }
}

/// Whether a process is in the agent's cgroup, or in one that it made below it, in every hierarchy.
fn is_within(theirs: &str, ours: &str) -> bool {
    theirs.lines().zip(ours.lines()).all(|(theirs, ours)| {
        // From inside a cgroup namespace, another container's cgroup reads `/../other`.
        theirs
            .strip_prefix(ours.trim_end_matches('/'))
            .is_some_and(|below| below.is_empty() || below.starts_with('/') && !below.starts_with("/.."))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_stat_past_an_odd_name() {
        let stat = "7 (a) R 9 (b) S 0 7 7 0 -1 4194560 120 0 0 0 1 2 0 0 20 0 1 0 98765 2433024 200 0";
        assert_eq!(Stat::parse(stat), Some(Stat { is_zombie: false, parent: 0, session: 7, started: 98765 }));
        assert_eq!(Stat::parse("7 (a) S 0"), None);
    }

    #[test]
    fn tells_containers_apart_on_cgroup_v1() {
        let ours = "4:memory:/kubepods/pod1/abc\n1:cpu:/kubepods/pod1/abc\n0::/\n";
        assert!(is_within(ours, ours));
        assert!(!is_within(&ours.replace("abc", "def"), ours));
        assert!(!is_within(&ours.replace("abc", "abcd"), ours));
    }

    #[test]
    fn tells_containers_apart_on_cgroup_v2() {
        assert!(is_within("0::/\n", "0::/\n"));
        assert!(is_within("0::/init.scope\n", "0::/\n"));
        assert!(!is_within("0::/../cri-containerd-pause.scope\n", "0::/\n"));
        assert!(!is_within("0::/kubepods.slice/pause.scope\n", "0::/kubepods.slice/app.scope\n"));
    }
}
