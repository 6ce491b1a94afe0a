//! Making and naming disks in the guest.

use crate::guest::Guest;

impl Guest {
    /// The kernel's name for a node, such as `sda`.
    pub fn name_of(&mut self, node: &str) -> String {
        self.sh(&format!("basename $(readlink -f {node})"))
    }

    /// A disk's sg or ng node.
    pub fn generic_node(&mut self, disk: &str) -> String {
        let name = self.name_of(disk);
        match name.strip_prefix("nvme") {
            Some(numbers) => format!("/dev/ng{numbers}"),
            None => self.sh(&format!("echo /dev/$(ls /sys/block/{name}/device/scsi_generic)")),
        }
    }

    /// Makes the second, third and fourth MiB a partition each, and returns the middle one.
    pub fn partition(&mut self, disk: &str) -> String {
        self.sh(&format!("printf '1MiB,1MiB\\n2MiB,1MiB\\n3MiB,1MiB\\n' | sfdisk -q {disk}"));
        let name = self.name_of(disk);
        self.sh(&format!("echo /dev/{name}*2"))
    }

    /// Clears the first 4 MiB, and with them any partitions.
    pub fn wipe(&mut self, disk: &str) {
        self.sh(&format!(
            "dd if=/dev/zero of={disk} bs=1M count=4 oflag=direct; blockdev --rereadpt {disk}"
        ));
    }

    /// Replaces scsi_debug's disk with one of these module parameters.
    pub fn scsi_debug(&mut self, parameters: &str) -> String {
        self.sh(&format!(
            "modprobe -r scsi_debug; modprobe scsi_debug delay=0 {parameters}
            until cd /sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/sd* &&
                [ -e /dev/${{PWD##*/}} ]; do sleep 0.05; done
            echo /dev/${{PWD##*/}}"
        ))
    }

    /// Maps the first 8 MiB of a disk through dm-crypt, as `/dev/mapper/secret`.
    pub fn encrypt(&mut self, disk: &str) -> &'static str {
        let key = "0123456789abcdef".repeat(2) + &"fedcba9876543210".repeat(2);
        self.sh(&format!(
            "modprobe -a dm-crypt xts ecb
            dmsetup create secret --table '0 16384 crypt aes-xts-plain64 {key} 0 {disk} 0'
            dmsetup mknodes"
        ));
        "/dev/mapper/secret"
    }
}
