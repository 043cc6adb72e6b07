//! How much more memory this process can fill before Linux kills it.
//!
//! Linux grants an allocation that it cannot back, so the allocator's answer says nothing. This is
//! not left to `sysinfo`, which counts a cgroup's file cache as used.

use std::fs::read_to_string;
use std::path::Path;

use crate::{Error, Result};

/// Replaces what the system says: the bytes that the process may have in memory.
const CEILING: &str = "LEXIGAM_MAX_MEMORY";

/// In bytes; `None` on a system that does not tell.
pub fn available() -> Result<Option<u64>> {
    let Some(ceiling) = std::env::var(CEILING).ok().filter(|value| !value.is_empty()) else {
        return Ok(available_under(Path::new("/")));
    };
    let ceiling: u64 = ceiling.parse().map_err(|_| {
        Error::Invalid(format!("{CEILING} must be a whole number of bytes, not {ceiling:?}"))
    })?;
    let status = read_to_string("/proc/self/status").unwrap_or_default();
    Ok(Some(ceiling.saturating_sub(1024 * sum_of(&status, &["RssAnon:"]).unwrap_or(0))))
}

fn available_under(root: &Path) -> Option<u64> {
    let machine = read_to_string(root.join("proc/meminfo")).ok()?;
    let machine = 1024 * sum_of(&machine, &["MemAvailable:", "SwapFree:"])?;
    let memberships = read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let groups = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let version = CGROUPS.iter().find(|it| it.controller == controllers)?;
        // Any ancestor's limit binds, and a container sees only the last part of its path.
        let mount = root.join(version.mount);
        Path::new(group).ancestors().filter_map(|it| version.room(&mount.join(it))).min()
    });
    Some(groups.fold(machine, u64::min))
}

/// The names in one version of cgroups.
struct Cgroups {
    controller: &'static str,
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The part of the usage that is given up on demand.
    cache: &'static [&'static str],
}

const CGROUPS: [Cgroups; 2] = [
    Cgroups {
        controller: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        cache: &["active_file", "inactive_file", "slab_reclaimable"],
    },
    Cgroups {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        cache: &["total_active_file", "total_inactive_file"],
    },
];

impl Cgroups {
    /// What a group has left, if it has a limit.
    fn room(&self, group: &Path) -> Option<u64> {
        /// Version 1 writes "no limit" as a number near 2^63.
        const UNLIMITED: u64 = 1 << 62;
        let read = |name| read_to_string(group.join(name)).ok();
        let number = |name| read(name)?.trim().parse::<u64>().ok();
        let limit = number(self.limit).filter(|&limit| limit < UNLIMITED)?;
        let cache = read("memory.stat").and_then(|table| sum_of(&table, self.cache));
        let used = number(self.usage).zip(cache).map(|(all, cache)| all.saturating_sub(cache));
        Some(limit.saturating_sub(used.unwrap_or(0)))
    }
}

/// The sum of the numbers that follow these names, in lines of `name number`.
fn sum_of(table: &str, names: &[&str]) -> Option<u64> {
    let value = |name: &&str| {
        let rest = |line| str::strip_prefix(line, name)?.strip_prefix([' ', '\t']);
        table.lines().find_map(rest)?.split_whitespace().next()?.parse::<u64>().ok()
    };
    names.iter().map(value).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: (&str, &str) =
        ("proc/meminfo", "MemTotal: 90 kB\nMemAvailable:   60 kB\nSwapFree:  4 kB\n");

    fn available_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        available_under(root.path())
    }

    #[test]
    fn without_a_limit_the_machine_decides() {
        assert_eq!(available_with(&[]), None);
        let unlimited = [("proc/self/cgroup", "0::/\n"), ("sys/fs/cgroup/memory.max", "max\n")];
        assert_eq!(available_with(&[MACHINE, unlimited[0], unlimited[1]]), Some(64 * 1024));
    }

    #[test]
    fn the_limit_of_a_parent_group_binds_and_its_cache_is_free() {
        let stat = "anon 300\ninactive_file 400\nactive_file 200\nslab_reclaimable 50\n";
        let files = [
            MACHINE,
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "1000\n"),
            ("sys/fs/cgroup/job/memory.current", "950\n"),
            ("sys/fs/cgroup/job/memory.stat", stat),
        ];
        assert_eq!(available_with(&files), Some(700));
    }

    #[test]
    fn a_container_of_version_1_finds_its_group_at_the_mount() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n"),
            ("sys/fs/cgroup/memory/memory.stat", "total_inactive_file 90\ntotal_active_file 10\n"),
        ];
        assert_eq!(available_with(&files), Some(200));
    }
}
