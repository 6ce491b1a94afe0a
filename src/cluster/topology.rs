//! Which ranks share a host.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::plan::RankInfo;
use crate::sys::sysfs;

/// A rank tells the others this about itself. Only its short name ever reaches the record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub host_name: String,
    /// This is unique to one boot of one machine, since many a host is called `localhost`.
    pub kernel: String,
    pub pid_namespace: String,
    pub pid: u32,
}

pub struct Topology {
    pub members: Vec<Member>,
    /// Each host has its ranks, in order.
    pub hosts: Vec<Vec<u32>>,
    pub rank_info: RankInfo,
}

impl Member {
    pub fn this() -> Self {
        let host_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let pid_namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        Self {
            kernel: sysfs::text("/proc/sys/kernel/random/boot_id").unwrap_or(host_name.clone()),
            host_name,
            pid_namespace: pid_namespace.display().to_string(),
            pid: std::process::id(),
        }
    }

    /// Returns the name that messages give it.
    pub fn as_rank(&self, rank: u32) -> String {
        format!("rank {rank} on {}", self.short_name())
    }

    fn short_name(&self) -> &str {
        let is_address = self.host_name.parse::<std::net::IpAddr>().is_ok();
        if is_address { &self.host_name } else { self.host_name.split('.').next().unwrap_or("") }
    }
}

impl Topology {
    pub fn new(members: Vec<Member>, rank: u32) -> Self {
        let (mut hosts, mut known, mut on_host) = (Vec::<Vec<u32>>::new(), HashMap::new(), 0);
        for (member, number) in members.iter().zip(0..) {
            let host = *known.entry((&member.host_name, &member.kernel)).or_insert(hosts.len());
            hosts.resize(hosts.len().max(host + 1), Vec::new());
            if number == rank {
                on_host = hosts[host].len() as u32;
            }
            hosts[host].push(number);
        }
        Self { rank_info: RankInfo { rank, ranks: members.len() as u32, on_host }, members, hosts }
    }

    pub fn own(&self) -> &Member {
        &self.members[self.rank_info.rank as usize]
    }

    /// Returns the first rank of each host.
    pub fn first_ranks(&self) -> impl Iterator<Item = &Member> {
        self.hosts.iter().map(|ranks| &self.members[ranks[0] as usize])
    }

    pub fn ranks_on_own_host(&self) -> usize {
        self.hosts.iter().find(|ranks| ranks.contains(&self.rank_info.rank)).map_or(1, Vec::len)
    }

    pub fn peer(&self) -> u32 {
        let RankInfo { rank, ranks, on_host } = self.rank_info;
        let host = self.hosts.iter().position(|ranks| ranks.contains(&rank)).unwrap_or(0);
        let next = &self.hosts[(host + 1) % self.hosts.len()];
        if self.hosts.len() == 1 { (rank + 1) % ranks } else { next[on_host as usize % next.len()] }
    }

    /// Returns the ids of the other ranks that this one can see as processes.
    pub fn neighbours(&self) -> Vec<u32> {
        let own = self.own();
        let on_kernel = self.members.iter().filter(|other| other.kernel == own.kernel);
        let visible = on_kernel.filter(|other| other.pid_namespace == own.pid_namespace);
        visible.map(|other| other.pid).filter(|pid| *pid != own.pid).collect()
    }

    /// Returns for each host a name that no other has.
    pub fn host_names(&self) -> Vec<String> {
        let mut counts = HashMap::<&str, u32>::new();
        self.first_ranks().for_each(|member| *counts.entry(member.short_name()).or_default() += 1);
        let name = |(host, member): (usize, &Member)| match member.short_name() {
            name if counts[name] == 1 => name.to_owned(),
            name => format!("{name}#{host}"),
        };
        self.first_ranks().enumerate().map(name).collect()
    }
}
