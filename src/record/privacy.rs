//! Keeps out of a record what its owner would not want to post in public.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{CgroupLimit, Record};
use crate::plan::format::shell_word;

impl Record {
    /// Replaces `home`, and any directory in `/home`, by `~` wherever a path can stand.
    pub fn hide_homes(&mut self, home: Option<&str>) {
        let home = home.map(|home| home.trim_end_matches('/')).filter(|home| home.starts_with('/'));
        hide_in(&mut self.command, home);
        hide_in(&mut self.notes, home);
        hide_in(&mut self.settings, home);
        hide_in(&mut self.tuning, home);
        hide_in(&mut self.cluster, home);
        let hosts = self.cluster.iter_mut().flat_map(|cluster| &mut cluster.hosts);
        let machines = hosts.map(|host| &mut host.machine).chain([&mut self.host]);
        machines.flat_map(|machine| &mut machine.limits).for_each(hide_ids);
        for device in self.background_io.iter_mut().flat_map(|window| &mut window.devices) {
            device.name = hide(&device.name, home);
        }
        for case in &mut self.cases {
            hide_in(&mut case.label, home);
            hide_in(&mut case.variant, home);
            hide_in(&mut case.reason, home);
            hide_in(&mut case.workloads, home);
            for host in case.trials.iter_mut().flat_map(|trial| &mut trial.hosts) {
                for device in &mut host.devices {
                    device.name = hide(&device.name, home);
                }
                host.cpu.own.limits.iter_mut().for_each(|used| hide_ids(&mut used.limit));
            }
        }
    }

    /// The command line, ready to paste. Consent to destroy must be typed afresh, so it is left out.
    pub fn repeat_command(&self) -> String {
        let (mut kept, mut words) = (Vec::new(), self.command.iter());
        kept.extend(self.cluster.as_ref().map(|cluster| format!("mpirun -n {}", cluster.ranks())));
        while let Some(word) = words.next() {
            if word == "--destroy" {
                words.next();
            } else if !word.starts_with("--destroy=") {
                kept.push(shell_word(word));
            }
        }
        kept.join(" ")
    }
}

/// A cgroup's path may hold a user's name, and the long ids of containers, pods and machines.
fn hide_ids(limit: &mut CgroupLimit) {
    const SHORTEST_ID_DIGITS: usize = 24;
    let Some(path) = &mut limit.cgroup else { return };
    let mut names = Vec::<String>::new();
    // systemd writes a UUID's hyphens as underscores or as `\x2d`.
    for name in path.replace("\\x2d", "-").split('/') {
        let mut public = name.to_owned();
        for run in name.split(|c: char| !c.is_ascii_hexdigit() && !"-_".contains(c)) {
            if run.chars().filter(char::is_ascii_hexdigit).count() >= SHORTEST_ID_DIGITS {
                let id = run.trim_matches(['-', '_']);
                public = public.replace(id, "*");
            }
        }
        let is_of_user = names.last().is_some_and(|above| above == "user" || above == "users");
        names.push(if is_of_user { "~".to_owned() } else { public });
    }
    *path = names.join("/");
}

/// Visits every string of `item`, so that a field added later is covered too.
fn hide_in<T: Serialize + DeserializeOwned>(item: &mut T, home: Option<&str>) {
    fn visit(value: &mut Value, home: Option<&str>) {
        match value {
            Value::String(text) => *text = hide(text, home),
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, home)),
            Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, home)),
            _ => {}
        }
    }
    let Ok(mut value) = serde_json::to_value(&*item) else { return };
    visit(&mut value, home);
    if let Ok(hidden) = serde_json::from_value(value) {
        *item = hidden;
    }
}

fn hide(text: &str, home: Option<&str>) -> String {
    let in_name = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    let (mut hidden, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let after_own = home.and_then(|home| rest.strip_prefix(home));
        let after_any = rest.strip_prefix("/home/").filter(|name| name.starts_with(in_name));
        let after = after_own.filter(|after| !after.starts_with(in_name));
        match after.or(after_any.map(|name| name.trim_start_matches(in_name))) {
            Some(after) if !hidden.ends_with(in_name) => {
                hidden.push('~');
                rest = after;
            }
            _ => {
                hidden.push(first);
                rest = &rest[first.len_utf8()..];
            }
        }
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn homes_become_a_tilde_and_lookalikes_stay() {
        for (text, hidden) in [
            ("/u/ann/data", "~/data"),
            ("--json=/u/ann", "--json=~"),
            ("cannot read /home/bob/x: gone", "cannot read ~/x: gone"),
            ("/u/anna/data", "/u/anna/data"),
            ("/mnt/u/ann", "/mnt/u/ann"),
        ] {
            assert_eq!(hide(text, Some("/u/ann")), hidden);
        }
    }

    #[test]
    fn a_cgroup_keeps_its_place_and_loses_its_ids() {
        let container = "0123456789abcdef".repeat(4);
        for (path, hidden) in [
            (&*format!("/system.slice/docker-{container}.scope"), "/system.slice/docker-*.scope"),
            ("/kubepods/x-1f0e3dad_9990_4345_b743_9f8ffabdffc4.slice", "/kubepods/x-*.slice"),
            ("/user/ann/0", "/user/~/0"),
            ("/slurm/job_123456/step_0", "/slurm/job_123456/step_0"),
            ("/", "/"),
        ] {
            let mut record = Record::default();
            record
                .host
                .limits
                .push(CgroupLimit { cgroup: Some(path.into()), ..Default::default() });
            record.hide_homes(None);
            assert_eq!(record.host.limits[0].cgroup.as_deref(), Some(hidden));
        }
    }

    #[test]
    fn a_command_for_pasting_never_consents() {
        let words = ["iotoll", "run", "a b", "--destroy", "a b", "--destroy=c", "--op", "write"];
        let record = Record { command: words.map(String::from).into(), ..Record::default() };
        assert_eq!(record.repeat_command(), "iotoll run 'a b' --op write");
    }
}
