//! The meter on made-up `/proc` and `/sys` trees, where every figure is known exactly.

use std::fs;

use super::*;
use crate::record::CpuCounters;
use crate::record::DeviceCounters;

const MS: u64 = 1_000_000;

struct Machine(tempfile::TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn put(&self, file: &str, text: impl AsRef<[u8]>) {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn task(&self, pid: u32, name: &str, start: u64, cpu_ms: u64, children_ticks: u64) {
        let flags = if name.starts_with('k') { 0x20_0040 } else { 0 };
        let head = format!(
            "{pid} ({name}) S 10 0 0 0 -1 {flags} 0 0 0 0 0 0 {children_ticks} 0 20 0 1 0 {start}"
        );
        self.put(&format!("proc/{pid}/stat"), head + &" 0".repeat(30));
        self.put(&format!("proc/{pid}/task/{pid}/schedstat"), format!("{} 5 1", cpu_ms * MS));
    }

    /// What the meter makes of a load during which `change` happens.
    fn across(&self, change: impl FnMut()) -> HostCounters {
        struct Change<F>(F);
        impl<F: FnMut()> Load for Change<F> {
            fn start(&mut self) -> Result<()> {
                self.0();
                Ok(())
            }

            fn wait(&mut self, _: Duration) -> bool {
                true
            }
        }
        Meter::under(self.0.path()).measure(&mut Change(change), None, &mut |_| ()).unwrap().host
    }
}

fn times_ms(cpu: &CpuCounters) -> Vec<(&str, bool, u64)> {
    cpu.tasks.iter().map(|task| (task.name.as_str(), task.kernel, task.cpu_ns / MS)).collect()
}

#[test]
fn names_with_spaces_and_parentheses_are_read_whole() {
    let machine = Machine::new();
    let names = ["a) S 1 (b", "kworker/u8:2+loop0", "two words", "line\nbreak"];
    let set =
        |cpu_ms| (10..).zip(names).for_each(|(pid, name)| machine.task(pid, name, 1, cpu_ms, 0));
    set(100);
    let cpu = machine.across(|| set(130)).cpu;
    let expected =
        [(names[0], false, 30), (names[1], true, 30), (names[3], false, 30), (names[2], false, 30)];
    assert_eq!(times_ms(&cpu), expected);
    assert!(cpu.all_tasks_visible);
}

#[test]
fn tasks_that_start_exit_or_reuse_an_id_count_only_their_time_inside() {
    let machine = Machine::new();
    machine.task(10, "parent", 1, 50, 7);
    machine.task(11, "leaver", 1, 1000, 0);
    machine.task(12, "old", 1, 400, 0);
    let cpu = machine.across(|| {
        // The two children had run for 1,400 ms before, and ran for 200 ms more.
        fs::remove_dir_all(machine.0.path().join("proc/11")).unwrap();
        machine.task(10, "parent", 1, 51, 7 + 160);
        machine.task(12, "new", 9, 25, 0);
    });
    assert_eq!(times_ms(&cpu.cpu), [("new", false, 25), ("parent", false, 201)]);
    assert!(!cpu.cpu.all_tasks_visible, "no kernel thread is in sight");
}

#[test]
fn many_cpus_with_some_offline_keep_their_numbers() {
    let machine = Machine::new();
    let set = |step: u64, also_offline: u64, interrupts: u64| {
        let online = (0..256).filter(|cpu| cpu % 10 != 3 && *cpu != also_offline);
        // Waiting for I/O steps backwards while idle time more than makes up for it.
        let line = |cpu: u64| {
            format!("cpu{cpu} {} 0 5 {} {} 0 0 {step} 0 0\n", step * cpu, step * 100, 50 - step)
        };
        let lines: String = online.map(line).collect();
        machine.put(
            "proc/stat",
            format!("cpu  1 2 3 4 5 6 7 8\n{lines}intr {interrupts} 0 0\nctxt {step}\n"),
        );
    };
    set(1, 70, u64::from(u32::MAX) - 9);
    let cpu = machine.across(|| set(3, 200, 90)).cpu;
    assert_eq!(cpu.cpus.len(), 256 - 26 - 2);
    for ticks in &cpu.cpus {
        let expected = (u64::from(ticks.cpu) * 20 * MS, 1980 * MS, 20 * MS);
        assert_eq!((ticks.user_ns, ticks.idle_ns, ticks.steal_ns), expected);
    }
    assert_eq!((cpu.interrupt_count, cpu.context_switches), (Some(100), Some(2)));
    assert_eq!(cpu.interrupts, None);
}

#[test]
fn a_kernel_that_times_interrupts_is_believed_and_ksoftirqd_counts_once() {
    let machine = Machine::new();
    let set = |step: u64| {
        // Each of 256 CPUs gains less than the step of 10 ms that its own line is rounded to.
        let each: String =
            (0..256).map(|cpu| format!("cpu{cpu} 0 0 900 0 0 3 5 0 0 0\n")).collect();
        let [irq, softirq] = [3, 5].map(|ticks| (256 + step) * ticks);
        machine.put("proc/stat", format!("cpu  0 0 230400 0 0 {irq} {softirq} 0 0 0\n{each}"));
        machine.task(14, "ksoftirqd/0", 1, step * 20, 0);
    };
    set(1);
    let interrupts = machine.across(|| set(2)).cpu.interrupts.unwrap();
    assert_eq!((interrupts.total_ns, interrupts.outside_tasks_ns), (80 * MS, 60 * MS));
}

#[test]
fn disks_tapes_and_nfs_mounts_are_counted_across_a_wrap() {
    let machine = Machine::new();
    let set = |step: u64| {
        let wrapping = (u64::from(u32::MAX) - 14 + step * 10) % (1 << 32);
        let disk = format!(
            "8 0 sda {step} 0 {wrapping} 0 0 0 0 0 0 {wrapping} 0\n8 16 sdb 4 0 8 0 0 0 0 0 0 0 0"
        );
        machine.put("proc/diskstats", disk);
        for node in ["st0", "nst0", "st0a"] {
            for (file, each) in
                [("read_cnt", 0), ("read_byte_cnt", 0), ("write_cnt", 2), ("write_byte_cnt", 20480)]
            {
                machine.put(
                    &format!("sys/class/scsi_tape/{node}/stats/{file}"),
                    (step * each).to_string(),
                );
            }
        }
        let mount = |point: &str| {
            let (events, times) = (" 0".repeat(27), "1 0 0 0 0 0 0 0");
            format!(
                "device host:/export mounted on {point} with fstype nfs4 statvers=1.1\n\
                 \topts:\trw\n\tage:\t9\n\tcaps:\tcaps=0x3\n\tsec:\tflavor=1\n\tevents:\t{events}\n\
                 \tbytes:\t9 9 9 9 {} {} 9 9\n\tper-op statistics\n\
                 \t    READ: {} {times}\n\t   WRITE: {step} {times}\n\
                 \tREADLINK: 77 {times}\n\tREAD_PLUS: {step} {times}\n\n",
                step * 3000,
                step * 500,
                step * 3,
            )
        };
        let mounts =
            ["device proc mounted on /proc with fstype proc\n", &mount(r"/a\040b"), &mount("/c")];
        machine.put("proc/self/mountstats", mounts.concat() + &mount("/d"));
        let info = |id: u32, superblock: &str, point: &str| {
            format!("{id} 1 {superblock} / {point} rw - nfs4 host:/export rw\n")
        };
        let infos = [info(2, "0:40", r"/a\040b"), info(3, "0:40", "/c"), info(4, "0:41", "/d")];
        machine.put("proc/self/mountinfo", infos.concat());
    };
    set(1);
    let devices = machine.across(|| set(2)).devices;
    let row = |d: &DeviceCounters| {
        format!(
            "{} {} {} {} {} {}",
            d.kind, d.name, d.read_ios, d.read_bytes, d.write_ios, d.write_bytes
        )
    };
    let rows: Vec<_> = devices.iter().map(row).collect();
    let nfs = ["nfs /a b 4 3000 1 500", "nfs /d 4 3000 1 500"];
    assert_eq!(rows, ["disk sda 1 5120 0 0", nfs[0], nfs[1], "tape st0 0 0 2 20480"]);
    assert_eq!(devices[0].busy_ns, Some(10 * MS));
}

#[test]
fn the_paths_of_an_nvme_namespace_count_once_under_its_name() {
    let machine = Machine::new();
    // Reads on the namespace and on each path: a newer kernel, two older ones, and one path uncounted.
    let reads = [[5, 2, 3], [0, 2, 3], [0, 4, 0], [0, 2, 0]];
    machine.put("sys/block/nvme3c11n1/queue/iostats", "0");
    let set = |step: u64| {
        let mut table = format!("152 0 etherd/e0.0 {step} 0 8 0 0 0 0 0 0 {step} 0\n");
        for (subsystem, reads) in reads.iter().enumerate() {
            for (path, reads) in ["", "c10", "c11"].iter().zip(reads.map(|reads| reads * step)) {
                table +=
                    &format!("259 0 nvme{subsystem}{path}n1 {reads} 0 8 0 0 0 0 0 0 {reads} 0\n");
            }
        }
        machine.put("proc/diskstats", table);
    };
    set(1);
    let devices = machine.across(|| set(2)).devices;
    let rows: Vec<_> = devices.iter().map(|d| (d.name.as_str(), d.read_ios, d.busy_ns)).collect();
    let expected = [
        ("etherd!e0.0", 1, Some(MS)),
        ("nvme0n1", 5, Some(5 * MS)),
        ("nvme1n1", 5, None),
        ("nvme2n1", 4, Some(4 * MS)),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_kernel_thread_that_exits_keeps_the_time_it_was_last_seen_with() {
    let machine = Machine::new();
    machine.task(10, "parent", 1, 50, 0);
    machine.task(11, "kworker/u8:2", 9, 100, 0);
    let mut reader = tasks::Reader::new(machine.0.path().join("proc"));
    let before = reader.read(&[]);
    machine.task(10, "parent", 1, 51, 2);
    machine.task(11, "kworker/u8:2", 9, 170, 0);
    reader.follow(false, Instant::now());
    fs::remove_dir_all(machine.0.path().join("proc/11")).unwrap();
    reader.follow(false, Instant::now());
    let tasks = reader.read(&[]).since(&before);
    let cpu = CpuCounters { tasks, ..CpuCounters::default() };
    assert_eq!(times_ms(&cpu), [("kworker/u8:2", true, 70), ("parent", false, 21)]);
}

#[test]
fn in_a_long_trial_even_an_old_or_unnoticed_kernel_worker_keeps_its_time() {
    let machine = Machine::new();
    machine.task(11, "kworker/u8:0", 1, 100, 0);
    (100..700).for_each(|pid| machine.task(pid, "kworker/0:1", 9, 1, 0));
    let mut reader = tasks::Reader::new(machine.0.path().join("proc"));
    let before = reader.read(&[]);
    machine.task(11, "kworker/u8:0", 1, 170, 0);
    machine.task(12, "kworker/u8:1", 20, 30, 0);
    // The workers then idle for five minutes, and exit.
    for seconds in (0..=300).step_by(50) {
        reader.follow(false, Instant::now() + Duration::from_secs(seconds));
    }
    for pid in [11, 12] {
        fs::remove_dir_all(machine.0.path().join(format!("proc/{pid}"))).unwrap();
    }
    let cpu = CpuCounters { tasks: reader.read(&[]).since(&before), ..CpuCounters::default() };
    assert_eq!(times_ms(&cpu), [("kworker/u8:0", true, 70), ("kworker/u8:1", true, 30)]);
}

#[test]
fn a_hundred_processes_that_come_and_go_are_all_seen() {
    use std::process::{Command, Stdio};
    let (links, mut reader) = (Machine::new(), tasks::Reader::new("/proc".into()));
    let before = reader.read(&[]);
    for batch in 0..2 {
        let start = |index| {
            // A name of its own keeps each apart in the record.
            let link = links.0.path().join(format!("brief-{batch}-{index}"));
            std::os::unix::fs::symlink("/bin/sh", &link).unwrap();
            let mut command = Command::new(link);
            let mut child = command
                .args(["-c", "echo; read x"])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
            reader.follow(true, Instant::now());
            child
        };
        let children: Vec<_> = (0..50).map(start).collect();
        children.into_iter().for_each(|mut child| _ = child.wait().unwrap());
    }
    let tasks = reader.read(&[]).since(&before);
    assert_eq!(tasks.iter().filter(|task| task.name.starts_with("brief-")).count(), 100);
}
