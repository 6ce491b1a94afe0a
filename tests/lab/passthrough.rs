//! The engines that send SCSI and NVMe commands, and the ordinary ones on the same drivers.

use crate::guest::{Guest, NVME, ONCE, SCSI, TINY};
use crate::support::json::Fields;

const SCSI_ENGINES: &[&str] = &["scsi", "sg", "sg-mmap"];
const NVME_ENGINES: &[&str] = &["nvme", "nvme-uring"];
/// Beyond all that the other checks touch.
const BAD_NVME_SECTOR: u64 = 400_002;

lab_test!(
    data_limits_and_errors,
    &format!("--bad-sector {BAD_NVME_SECTOR} --tape none"),
    [
        whole_disks_hold_what_ordinary_io_would_write,
        io_on_a_partition_stays_inside_it,
        large_sectors_and_addresses_past_32_bits,
        nvme_obeys_the_lba_format,
        the_ordinary_engines_work_here_too,
        generic_nodes_lead_to_their_disks,
        sg_keeps_a_queue,
        a_medium_error_names_its_lba,
        an_nvme_status_is_put_in_words,
        unit_attention_is_retried,
        transfers_reach_the_limit_and_never_pass_it,
        transfers_keep_to_the_disks_own_limit,
        sg_says_when_it_copies,
    ],
    crate::tape::ABSENT,
);

/// Four MiB of a disk, of which writing to `target` with `region` must change only the third.
struct Window<'a> {
    disk: &'a str,
    start_mib: u64,
    target: &'a str,
    region: &'a str,
}

impl Window<'_> {
    fn whole(disk: &str) -> Window<'_> {
        Window { disk, start_mib: 0, target: disk, region: "--offset 2m --size 1m --bytes 1m" }
    }

    /// Each engine must read what `sync` wrote, and write the very same bytes, as dd sees them.
    fn assert_agree(&self, guest: &mut Guest, engines: &[&str]) {
        let Self { disk, start_mib, target, region } = self;
        let run = format!("run {target} {region} --bs 64k {ONCE} --seed 7");
        let write = |guest: &mut Guest, engine: &str, copy: &str| {
            guest.sh(&format!("dd if=/tmp/noise of={disk} bs=1M seek={start_mib} oflag=direct"));
            guest.record(1, &format!("{run} --op write --engine {engine} --destroy {target}"));
            guest
                .sh(&format!("dd if={disk} of={copy} bs=1M skip={start_mib} count=4 iflag=direct"));
        };
        guest.sh("[ -e /tmp/noise ] || head -c 4194304 /dev/urandom >/tmp/noise");
        write(guest, "sync", "/tmp/expected");
        guest.sh("cmp -n 2M /tmp/noise /tmp/expected; cmp -i 3M /tmp/noise /tmp/expected");
        guest.exits(1, "cmp /tmp/noise /tmp/expected");

        // Stamps name their run, so only data without them can be compared.
        guest.record(1, &format!("{run} --verify --op write --engine sync --destroy {target}"));
        let read = format!("{run} --verify --engine {}", engines.join(","));
        let reads = guest.record(engines.len(), &read);
        for case in reads.list("cases") {
            // Every read is checked, and the summary counts each byte once.
            let checked_bytes = case.count("trials.0.hosts.0.workloads.0.verified_bytes");
            assert_eq!(checked_bytes, case.count("summary.bytes"));
            assert_eq!(case.count("summary.verified_bytes"), 1 << 20);
        }
        for engine in engines {
            write(guest, engine, &format!("/tmp/{engine}"));
            guest.sh(&format!("cmp /tmp/expected /tmp/{engine}"));
        }
    }
}

fn whole_disks_hold_what_ordinary_io_would_write(guest: &mut Guest) {
    Window::whole(SCSI).assert_agree(guest, SCSI_ENGINES);
    Window::whole(NVME).assert_agree(guest, NVME_ENGINES);
}

fn io_on_a_partition_stays_inside_it(guest: &mut Guest) {
    for (disk, engines) in [(SCSI, SCSI_ENGINES), (NVME, NVME_ENGINES)] {
        let target = &guest.partition(disk);
        // The table is part of the noise, so that the partitions outlive each overwriting.
        guest.sh(&format!("{{ head -c 512 {disk}; head -c 4193792 /dev/urandom; }} >/tmp/noise"));
        // Twice the partition's size, to run into its end.
        Window { disk, start_mib: 0, target, region: "--bytes 2m" }.assert_agree(guest, engines);
        guest.wipe(disk);
    }
    guest.sh("rm /tmp/noise");
}

fn large_sectors_and_addresses_past_32_bits(guest: &mut Guest) {
    // Addresses wrap around the store. Its size is no power of two, so a truncated one lands elsewhere.
    let disk = &guest.scsi_debug("sector_size=4096 dev_size_mb=9 virtual_gb=17000");
    let start_mib = (4096 << 32 >> 20) + 1;
    let region = &format!("--offset {}m --size 1m --bytes 1m", start_mib + 2);
    Window { disk, start_mib, target: disk, region }.assert_agree(guest, SCSI_ENGINES);
    guest.exits(2, &format!("iotoll run {disk} --engine scsi --bs 512")).complains("4096");
}

fn nvme_obeys_the_lba_format(guest: &mut Guest) {
    let format = |guest: &mut Guest, index: u32, sector_bytes: u32| {
        guest.sh(&format!(
            "nvme format --force --lbaf {index} /dev/nvme0n1; nvme ns-rescan /dev/nvme0
            until [ $(blockdev --getss {NVME}) = {sector_bytes} ]; do sleep 0.05; done"
        ))
    };
    format(guest, 4, 4096);
    Window::whole(NVME).assert_agree(guest, NVME_ENGINES);
    format(guest, 0, 512);
}

fn the_ordinary_engines_work_here_too(guest: &mut Guest) {
    let both_ways = format!("{TINY} --op write,read --verify");
    for (disk, cases, engines) in [
        (SCSI, 8, "sync,aio,uring,uring-sqpoll"),
        (NVME, 10, "sync,aio,uring,uring-sqpoll,uring-iopoll"),
    ] {
        guest.record(cases, &format!("run {disk} {both_ways} --engine {engines} --destroy {disk}"));
    }
    guest.record(2, &format!("run {NVME} {both_ways} --engine mmap --destroy {NVME}"));

    // Polled requests raise no interrupt.
    let interrupts = "awk '/nvme0q/ { sum += $2 } END { print sum }' /proc/interrupts";
    let before = guest.number(interrupts);
    guest.record(1, &format!("run {NVME} --engine uring-iopoll --bs 4k --bytes 1m {ONCE}"));
    let raised = guest.number(interrupts) - before;
    assert!(raised < 128, "{raised} interrupts for 256 requests");
}

fn generic_nodes_lead_to_their_disks(guest: &mut Guest) {
    for (disk, engine) in [(SCSI, "sg"), (NVME, "nvme-uring")] {
        let node = guest.generic_node(disk);
        let run = format!("{TINY} --verify --seed 3 --pattern random");
        let record =
            guest.record(1, &format!("run {node} {run} --op write --depth 4 --destroy {node}"));
        assert_eq!(record.text("cases.0.workloads.0.engine"), engine);
        guest.record(1, &format!("run {disk} {run} --engine sync"));
    }
}

fn sg_keeps_a_queue(guest: &mut Guest) {
    let disk = guest.scsi_debug("");
    // In jiffies: so long that all four commands are sent before the first is done.
    guest.sh("echo 100 >/sys/bus/pseudo/drivers/scsi_debug/delay");
    let run = format!("run {disk} --engine sg --depth 4 --bs 4k --bytes 16k {ONCE}");
    assert!(guest.record(1, &run).number("cases.0.summary.depth_reached") > 1.5);
    guest.sh("echo 0 >/sys/bus/pseudo/drivers/scsi_debug/delay");
}

fn a_medium_error_names_its_lba(guest: &mut Guest) {
    let disk = guest.scsi_debug("opts=2");
    guest.exits(3, &format!("sg_dd if={disk} of=/dev/null blk_sgio=1 bs=512 skip=4660 count=1"));
    for engine in SCSI_ENGINES {
        let run = format!("iotoll run {disk} --engine {engine} --offset 2m {TINY} --json -");
        let record = guest.exits(1, &run).complains("Medium Error").complains("LBA 4660").json();
        assert_eq!(record.text("cases.0.status"), "failed");
    }
}

fn an_nvme_status_is_put_in_words(guest: &mut Guest) {
    let by_nvme =
        guest.exits(1, &format!("nvme read {NVME} -s {BAD_NVME_SECTOR} -c 0 -z 512 -d /dev/null"));
    by_nvme.complains("Unrecovered Read Error");
    for engine in NVME_ENGINES {
        let region =
            format!("--offset {} --bs 512 --size 4k --bytes 4k", (BAD_NVME_SECTOR - 2) * 512);
        let run = format!("iotoll run {NVME} --engine {engine} {region} {ONCE}");
        guest
            .exits(1, &run)
            .complains("Unrecovered Read Error")
            .complains(&format!("LBA {BAD_NVME_SECTOR}"));
    }
}

fn unit_attention_is_retried(guest: &mut Guest) {
    let disk = guest.scsi_debug("");
    let reset = format!("sg_reset --device {disk}");
    guest.sh(&reset);
    guest.exits(6, &format!("sg_raw {disk} 00 00 00 00 00 00")).complains("Unit Attention");
    for engine in ["scsi", "sg"] {
        guest.sh(&reset);
        guest.record(1, &format!("run {disk} --engine {engine} {TINY}"));
    }
}

fn transfers_reach_the_limit_and_never_pass_it(guest: &mut Guest) {
    // The controller's limit is 2^MDTS pages.
    assert_eq!(guest.sh("nvme id-ctrl /dev/nvme0 | awk '$1 == \"mdts\" { print $3 }'"), "7");
    let region = format!("--size 2m --bytes 2m {ONCE}");
    guest.record(2, &format!("run {NVME} --engine nvme,nvme-uring --bs 256k {region}"));
    let too_large = guest.exits(2, &format!("iotoll run {NVME} --engine nvme --bs 1m {region}"));
    assert!(
        ["508 KiB", "512 KiB"].iter().any(|limit| too_large.stderr.contains(limit)),
        "{too_large}"
    );

    let name = guest.name_of(SCSI);
    let segments = guest.number(&format!("cat /sys/block/{name}/queue/max_segments"));
    let limit_kib = segments * 4;
    guest.record(3, &format!("run {SCSI} --engine scsi,sg,sg-mmap --bs {limit_kib}k {region}"));
    let too_large = format!("iotoll run {SCSI} --engine sg --bs {}k {region}", limit_kib + 4);
    guest.exits(2, &too_large).complains(&format!("{limit_kib} KiB"));
}

fn transfers_keep_to_the_disks_own_limit(guest: &mut Guest) {
    // scsi_debug takes no transfer that is larger than its store, and its adapter takes 8 MiB.
    let disk = guest.scsi_debug("sector_size=4096 dev_size_mb=5 virtual_gb=1");
    let page = guest.sh(&format!("sg_vpd --page bl {disk}"));
    assert!(page.contains("Maximum transfer length: 1280 blocks"), "{page}");
    guest.sh("modprobe iotoll");
    for engine in ["scsi", "kernel-scsi"] {
        let run = |kib| {
            format!("run {disk} --engine {engine} --bs {kib}k --size {kib}k --bytes {kib}k {ONCE}")
        };
        guest.record(1, &run(5120));
        guest.exits(2, &format!("iotoll {}", run(5124))).complains("5 MiB");
    }
    guest.sh("rmmod iotoll");
}

fn sg_says_when_it_copies(guest: &mut Guest) {
    let node = guest.generic_node(SCSI);
    for allowed in [1, 0] {
        guest.sh(&format!("echo {allowed} >/sys/module/sg/parameters/allow_dio"));
        let by_sg_dd =
            guest.exits(0, &format!("sg_dd if={node} of=/dev/null bs=512 count=128 dio=1"));
        assert_eq!(by_sg_dd.stderr.contains("incomplete"), allowed == 0, "{by_sg_dd}");
        let record = guest.record(1, &format!("run {SCSI} --engine sg {TINY}"));
        assert_eq!(record.has_finding("direct-fallback"), allowed == 0, "{}", record["findings"]);
    }
}
