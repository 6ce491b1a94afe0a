//! The test device as a process of its own, for the CPU meter to find by name.
//!
//! The daemon is another copy of this executable. A test harness offers no way into its `main`,
//! so the copy is diverted earlier, by a constructor that looks for its orders in the environment.

use std::ffi::CString;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use super::{FILE_NAME, FuseDevice};
use crate::support::files::Dir;
use crate::support::{MIB, wait_until};

const ORDERS: &str = "IOTOLL_TEST_DAEMON";

pub struct BurningDaemon {
    process: Child,
    file: String,
    _point: Dir,
}

impl BurningDaemon {
    /// Serves a 64 MiB device, spending `burn` of CPU on each request. `name` has at most 15 bytes.
    pub fn start(name: &str, burn: Duration) -> Self {
        let point = Dir::public();
        let orders = serde_json::to_string(&(name, burn, point.path())).unwrap();
        let process = Command::new(env::current_exe().unwrap())
            .env(ORDERS, orders)
            .stdin(Stdio::piped())
            .spawn();
        let mut daemon =
            Self { process: process.unwrap(), file: point.join(FILE_NAME), _point: point };
        wait_until("the daemon has mounted its device", || {
            assert!(daemon.process.try_wait().unwrap().is_none(), "the daemon failed to start");
            fs::exists(&daemon.file).unwrap_or(false)
        });
        daemon
    }

    pub fn file(&self) -> &str {
        &self.file
    }
}

impl Drop for BurningDaemon {
    fn drop(&mut self) {
        // Waiting closes its input first, which tells it to unmount and go. So does our death.
        let _ = self.process.wait();
    }
}

/// Called before `main`. In the daemon it never returns.
pub fn serve_if_ordered() {
    let Ok(orders) = env::var(ORDERS) else { return };
    let (name, burn, point): (String, Duration, String) = serde_json::from_str(&orders).unwrap();
    rustix::thread::set_name(&CString::new(name).unwrap()).unwrap();
    let mounted = FuseDevice::sized(64 * MIB).burn(burn).serve(&point);
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    drop(mounted);
    std::process::exit(0);
}
