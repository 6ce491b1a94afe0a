//! Control groups of version 1, which need root to make.

use std::fs;

use super::block::LoopDevice;
use super::run::Iotoll;
use super::wait_until;

/// A group below the test's own, removed when dropped.
pub struct Cgroup(pub String);

impl Cgroup {
    pub fn new(controller: &str) -> Self {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == controller).then_some(path)
        });
        let own = own.expect("a v1 hierarchy").trim_end_matches('/');
        let parent = format!("/sys/fs/cgroup/{controller}{own}");
        let folder = tempfile::Builder::new().prefix("iotoll-test-").tempdir_in(parent).unwrap();
        Self(folder.keep().to_str().unwrap().to_owned())
    }

    pub fn child(&self) -> Self {
        let folder = format!("{}/child", self.0);
        fs::create_dir(&folder).unwrap();
        Self(folder)
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap()
    }

    pub fn set(&self, file: &str, value: &str) {
        fs::write(format!("{}/{file}", self.0), value).unwrap();
    }

    pub fn limit_io(&self, what: &str, device: &LoopDevice, most: u64) {
        let number = fs::read_to_string(format!("/sys/block/{}/dev", device.name())).unwrap();
        self.set(&format!("blkio.throttle.{what}_device"), &format!("{} {most}", number.trim()));
    }

    pub fn holding(&self, command: Iotoll) -> Iotoll {
        self.holding_under(&[], command)
    }

    pub fn holding_under(&self, wrapper: &[&str], command: Iotoll) -> Iotoll {
        let join = ["sh", "-c", "echo $$ > $0/cgroup.procs && exec \"$@\"", &self.0];
        command.under(&[&join, wrapper].concat())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        wait_until("the cgroup is removed", || fs::remove_dir(&self.0).is_ok());
    }
}
