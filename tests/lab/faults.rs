//! FAT, exFAT and NFS, and real drivers whose device hangs or is pulled out.

use serde_json::Value;

use crate::guest::{Guest, IDE, NVME, QUICK_IOTOLL, SCSI, TINY};
use crate::support::json::Fields;

lab_test!(
    filesystems_and_lost_devices,
    "--disk-mib 5000",
    [
        fat_works_and_its_largest_file_is_known_beforehand,
        exfat_works_and_takes_larger_files,
        a_request_held_in_the_block_layer_is_named,
        restore_goes_on_past_a_drive_that_is_offline,
        a_disk_that_is_pulled_out_ends_the_run,
        every_mount_of_nfs_is_counted_once,
        nfs_works_and_a_server_that_stops_is_named,
    ]
);

/// Starts a server on the loopback, and returns at once. Its first 10 s are a grace period in which
/// no file can be opened, so the first check calls this. The exports go straight into the kernel's
/// caches, which spares rpc.mountd.
fn serve_nfs(guest: &mut Guest) {
    guest.sh(r#"[ ! -d /tmp/export ] || exit 0
        modprobe -a nfsd nfsv4; ip link set lo up
        mkdir -p /var/lib/nfs /tmp/export /mnt/nfs
        mount -t tmpfs export /tmp/export; mount -t nfsd nfsd /proc/fs/nfsd
        rpc.nfsd --host 127.0.0.1 --port 2049 --no-nfs-version 3 --grace-time 10 1
        cd /proc/net/rpc; never=2147483647 own_id_and_no_subtree_check=$((0x2400))
        echo "nfsd 127.0.0.1 $never lab" >auth.unix.ip/channel
        echo "lab /tmp/export $never $own_id_and_no_subtree_check 0 0 0" >nfsd.export/channel
        echo "lab 1 \\x00000000 $never /tmp/export" >nfsd.fh/channel"#);
}

/// Direct and buffered writes must read back, and leave nothing.
fn works_on(guest: &mut Guest, directory: &str, filesystem: &str) -> Value {
    let options = "--op write,read --mode direct,buffered --verify";
    let record = guest.record(4, &format!("run {directory} {options} {TINY}"));
    assert_eq!(record.text("cases.0.workloads.0.target.stack.0.driver"), filesystem);
    for case in record.list("cases") {
        assert_eq!(case.count("trials.0.hosts.0.workloads.0.verified_bytes"), 1 << 20);
    }
    assert_eq!(guest.sh(&format!("ls -A {directory}")), "");
    record
}

fn fat_works_and_its_largest_file_is_known_beforehand(guest: &mut Guest) {
    serve_nfs(guest);
    guest.sh(&format!(
        "modprobe vfat; mkfs.fat -s 64 {NVME}; mkdir /mnt/fat; mount -t vfat {NVME} /mnt/fat"
    ));
    works_on(guest, "/mnt/fat", "vfat");
    guest.exits(2, "iotoll run /mnt/fat --size 4g").complains("FAT allows a file 4294967295");
    guest.exits(2, "iotoll run /mnt/fat --op trim").complains("does not offer trim");
    // The filesystem itself draws the line at the same place.
    guest.exits(1, "truncate -s 4294967296 /mnt/fat/file").complains("too large");
    guest.sh("umount /mnt/fat");
}

fn exfat_works_and_takes_larger_files(guest: &mut Guest) {
    guest.sh(&format!(
        "modprobe exfat; mkfs.exfat {SCSI}; mkdir /mnt/ex; mount -t exfat {SCSI} /mnt/ex"
    ));
    works_on(guest, "/mnt/ex", "exfat");
    guest.sh("iotoll run /mnt/ex --size 4g --dry-run; umount /mnt/ex");
}

/// Runs `iotoll run WORDS` until `ready` holds, then does `harm`. Once the record is out it does
/// `mend`, and returns the case, which must have failed.
fn harmed(guest: &mut Guest, words: &str, [ready, harm, mend]: [&str; 3]) -> Value {
    let endless = "--bs 64k --rate 50iops --time 10min --trials 1 --warmup 0";
    let script = format!(
        "rm -f /tmp/record; {QUICK_IOTOLL} run {words} {endless} --json /tmp/record >/dev/null &
        until {ready}; do kill -0 $!; sleep 0.1; done; {harm}
        until [ -e /tmp/record ]; do kill -0 $! || break; sleep 0.1; done; {mend}
        cat /tmp/record; wait $!"
    );
    let case = guest.exits(1, &script).json().at("cases.0").clone();
    assert_eq!(case["status"], "failed");
    assert!(case.count("trials.0.ios") > 0, "{}", case["reason"]);
    case
}

/// A shell condition: the disk has read a few more blocks since now.
fn has_read(guest: &mut Guest, disk: &str) -> String {
    let reads = format!("$(awk '{{ print $1 }}' /sys/block/{disk}/stat)");
    format!("(({reads} > {}))", guest.number(&format!("echo {reads}")) + 5)
}

fn a_request_held_in_the_block_layer_is_named(guest: &mut Guest) {
    guest.sh(&format!(
        "modprobe dm-mod; dmsetup create held --table '0 16384 linear {NVME} 0'; dmsetup mknodes"
    ));
    let ready = has_read(guest, "dm-0");
    let steps = [&ready, "dmsetup suspend held", "dmsetup resume held"];
    let case = harmed(guest, "/dev/mapper/held --engine uring --io-timeout 5s", steps);
    assert_eq!(case.text("failure.kind"), "stuck");
    let offset = case.count("trials.0.bytes") % (8 << 20);
    assert!(
        case.text("reason").contains(&format!("64 KiB at offset {offset} of /dev/mapper/held"))
    );
}

fn restore_goes_on_past_a_drive_that_is_offline(guest: &mut Guest) {
    guest.sh("mkdir -p /run/iotoll/write-cache; cd /run/iotoll/write-cache
        printf on >sda; printf on >sdb; echo offline >/sys/block/sda/device/state");
    guest.exits(2, "iotoll restore").complains("/dev/sda").prints("/dev/sdb is on again");
    guest.sh("echo running >/sys/block/sda/device/state; rm /run/iotoll/write-cache/sda");
}

fn a_disk_that_is_pulled_out_ends_the_run(guest: &mut Guest) {
    for (disk, engine) in [(SCSI, "sync"), (IDE, "sg --depth 2")] {
        let name = guest.name_of(disk);
        let device = format!("/sys/block/{name}/device");
        let done = guest.number(&format!("echo $(($(<{device}/iodone_cnt)))"));
        let ready = format!("(($(<{device}/iodone_cnt) > {done} + 10))");
        let steps = [ready.as_str(), &format!("echo 1 >{device}/delete"), ":"];
        let case = harmed(guest, &format!("{disk} --engine {engine}"), steps);
        assert_eq!(case.text("failure.kind"), "io", "{}", case["reason"]);
    }
}

fn every_mount_of_nfs_is_counted_once(guest: &mut Guest) {
    serve_nfs(guest);
    let mount = "mount -t nfs4 -o addr=127.0.0.1,clientaddr=127.0.0.1";
    guest.sh(&format!(
        "mkdir /tmp/export/folder /mnt/{{bound,folder,apart}}
        dd if=/dev/zero of=/tmp/export/folder/file bs=1M count=1
        {mount} 127.0.0.1:/ /mnt/nfs; {mount},nosharecache 127.0.0.1:/ /mnt/apart
        mount --bind /mnt/nfs /mnt/bound; mount --bind /mnt/nfs/folder /mnt/folder"
    ));
    for file in ["/mnt/bound/folder/file", "/mnt/folder/file", "/mnt/apart/folder/file"] {
        let record = guest.record(1, &format!("run {file} {TINY}"));
        assert_eq!(record.number("cases.0.summary.device_share"), 1.0, "{file}");
        assert_eq!(record.count("cases.0.summary.devices.0.read_bytes"), 1 << 20, "{file}");
    }
    let record = guest.watch("dd if=/mnt/folder/file of=/dev/null bs=64k count=16 iflag=direct");
    assert_eq!(record.count("cases.0.trials.0.bytes"), 1 << 20);
    guest.sh("umount /mnt/{bound,folder,apart,nfs}; rm -r /tmp/export/folder");
}

fn nfs_works_and_a_server_that_stops_is_named(guest: &mut Guest) {
    serve_nfs(guest);
    guest.sh("mount -t nfs4 -o addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ /mnt/nfs");
    let record = works_on(guest, "/mnt/nfs", "nfs4");
    // What went to and from the server, by the client's own count.
    for (case, field) in record.list("cases").iter().zip(["write_bytes", "read_bytes"].repeat(2)) {
        let devices = case.list("trials.0.hosts.0.devices");
        let mount = devices.iter().find(|device| device["kind"] == "nfs").unwrap();
        assert_eq!(mount.count(field), 1 << 20, "{}", case["label"]);
    }

    let reads = "$(awk '$1 == \"READ:\" { print $2 }' /proc/self/mountstats)";
    let ready = format!("(({reads} > {}))", guest.number(&format!("echo {reads}")) + 5);
    let words = "/mnt/nfs/file --io-timeout 5s";
    guest.sh("dd if=/dev/zero of=/tmp/export/file bs=1M count=1");
    let case = harmed(guest, words, [&ready, "ip link set lo down", "ip link set lo up"]);
    assert_eq!(case.text("failure.kind"), "stuck");
}
