//! Slow calls with a planted cause. fio makes and times the calls, and plays every neighbour.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::block::{LoopDevice, LoopOptions};
use super::cgroup::Cgroup;
use super::files::Dir;
use super::fuse::{FuseDevice, Op};
use super::json::Fields;
use super::mount::{Mount, make_ext4};
use super::run::{Iotoll, iotoll};
use super::watch::saved;
use super::{MIB, wait_until};

const COMMITS: &str = "--rw=write --bs=4k --size=32m --fallocate=none --fdatasync=1";
const READS: &str = "--rw=randread --bs=4k --direct=1";
const BULK_WRITES: &str = "--rw=write --bs=1m --size=128m --rate=100m --fsync=32 --fallocate=none";
const SLOW: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Planted {
    WriterOnExt4,
    WriterOnXfs,
    WriterOnBtrfs,
    ReaderOnDisk,
    IoLimit,
    CpuHog,
    BusyDaemon,
    SlowFlushes,
}

/// What iotoll and fio said of one run.
pub struct Seen {
    pub record: Value,
    pub report: String,
    /// iotoll's figures for the slow call, and fio's.
    pub call: Value,
    pub own_latency_ns: Value,
    pub culprit: Option<u32>,
    /// This process writes more than any other, to a device that nothing else uses.
    pub bystander: u32,
}

impl Planted {
    pub fn run(self, time: Duration) -> Seen {
        let memory = Mount::tmpfs(128 * MIB);
        let backing = memory.dir().sparse_file("backing", 64 * MIB);
        let unrelated = LoopDevice::on(&backing, LoopOptions::default());
        let job = "--rw=write --bs=1m --direct=1 --rate=200m";
        let bystander = Neighbour::start("", unrelated.path(), job);
        let watch =
            |wrap: &dyn Fn(Iotoll) -> Iotoll, file: &str, job, culprit: Option<Neighbour>| {
                let dir = Dir::temporary();
                let command = iotoll("watch --why --no-sync --json").arg(&dir.join("record.json"));
                let command = command.words("--").words(self.launcher()).words(&fio(file, job));
                let runtime = format!("--runtime={}ms --output-format=json", time.as_millis());
                let outcome = wrap(command.words(&runtime)).exits(0);
                let (name, path) = if job == COMMITS {
                    ("fdatasync", "sync.lat_ns")
                } else {
                    ("pread64", "read.clat_ns")
                };
                let record = saved(&dir);
                let mut calls = record.list("cases.0.summary.calls").iter();
                Seen {
                    call: calls.find(|call| call["name"] == name).unwrap().clone(),
                    own_latency_ns: outcome.json().at("jobs.0").at(path).clone(),
                    record,
                    report: outcome.stderr,
                    culprit: culprit.map(|culprit| culprit.0.id()),
                    bystander: bystander.0.id(),
                }
            };
        let commit_beside_writer = |mount: Mount| {
            let writer = Neighbour::start("", &mount.dir().join("bulk"), BULK_WRITES);
            watch(&|plain| plain, &mount.dir().join("log"), COMMITS, Some(writer))
        };
        let one_at_a_time = || FuseDevice::sized(16 * MIB).latency(SLOW).served_at_once(1).mount();
        let direct = LoopOptions { direct_io: true, ..LoopOptions::default() };
        match self {
            Self::WriterOnExt4 => commit_beside_writer(Mount::ext4(1024 * MIB)),
            Self::WriterOnXfs => commit_beside_writer(Mount::xfs_of(1024 * MIB)),
            Self::WriterOnBtrfs => commit_beside_writer(Mount::btrfs_of(2048 * MIB, "defaults")),
            Self::ReaderOnDisk => {
                let model = one_at_a_time();
                let disk = LoopDevice::on(model.file(), direct);
                let job = format!("{READS} --ioengine=libaio --iodepth=8");
                watch(
                    &|plain| plain,
                    disk.path(),
                    READS,
                    Some(Neighbour::start("", disk.path(), &job)),
                )
            }
            Self::IoLimit => {
                let (disk, group) = (LoopDevice::settled(16 * MIB), Cgroup::new("blkio"));
                group.limit_io("read_iops", &disk, 200);
                watch(&|command| group.holding(command), disk.path(), READS, None)
            }
            Self::CpuHog => {
                let mount = Mount::ext4(256 * MIB);
                let launcher = format!("{} nice -n -15", self.launcher());
                let hog = Neighbour::start(&launcher, "none", "--ioengine=cpuio --cpuload=100");
                watch(&|plain| plain, &mount.dir().join("log"), COMMITS, Some(hog))
            }
            Self::BusyDaemon => {
                let daemon = one_at_a_time();
                let client = Neighbour::start("", daemon.file(), &format!("{READS} --numjobs=6"));
                watch(&|plain| plain, daemon.file(), READS, Some(client))
            }
            Self::SlowFlushes => {
                let model = FuseDevice::sized(64 * MIB).service_time(|request| match request.op {
                    Op::Fsync | Op::Fdatasync => 5 * SLOW,
                    _ => Duration::ZERO,
                });
                let model = model.mount();
                let disk = LoopDevice::on(model.file(), direct);
                make_ext4(disk.path());
                let mount = Mount::of(disk.path(), &[]);
                watch(&|plain| plain, &mount.dir().join("log"), COMMITS, None)
            }
        }
    }

    fn launcher(self) -> &'static str {
        if self == Self::CpuHog { "taskset -c 0" } else { "" }
    }

    /// The names that the planted wait may go by.
    pub fn waits(self) -> &'static [&'static str] {
        match self {
            Self::WriterOnExt4 | Self::WriterOnXfs | Self::WriterOnBtrfs => {
                &["journal", "device", "flush"]
            }
            Self::ReaderOnDisk => &["device"],
            Self::IoLimit => &["throttle"],
            Self::CpuHog => &["cpu"],
            Self::BusyDaemon => &["daemon"],
            Self::SlowFlushes => &["flush"],
        }
    }
}

impl Seen {
    /// Returns the processes that are blamed for the waits of the kinds that `is_meant` picks.
    pub fn blamed(&self, is_meant: impl Fn(&str) -> bool) -> Vec<u32> {
        let summary = self.record.at("cases.0.summary");
        let waits = summary.list("waits").iter().chain(summary.list("slowest_waits"));
        let causes = waits
            .filter(|wait| is_meant(wait.text("name")))
            .flat_map(|wait| wait.list("caused_by"));
        causes.filter_map(|cause| Some(cause["pid"].as_u64()? as u32)).collect()
    }
}

fn fio(file: &str, job: &str) -> String {
    format!(
        "fio --thread --name=job --time_based --clocksource=clock_gettime --filename={file} {job}"
    )
}

struct Neighbour(Child);

impl Neighbour {
    fn start(launcher: &str, file: &str, job: &str) -> Self {
        let line = format!("{launcher} {} --runtime=120", fio(file, job));
        let words = Vec::from_iter(line.split_whitespace());
        let child = Command::new(words[0]).args(&words[1..]).stdout(Stdio::null()).spawn();
        let neighbour = Self(child.unwrap());
        // fio has a main thread, a helper, and then the job's.
        let tasks = format!("/proc/{}/task", neighbour.0.id());
        wait_until("the neighbour is at work", || std::fs::read_dir(&tasks).unwrap().count() >= 3);
        neighbour
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
