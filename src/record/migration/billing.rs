//! Gives the bill of an older record the observations and counters that it now goes by.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Object, object_at, objects_in};
use crate::record::{Footprint, Layer, Server, Target};

/// The first release billed a program for running more in the trials than at rest. In fewer trials
/// than this, that is too often chance.
const MIN_TRIALS: usize = 3;
/// The layer that a command's server is said to serve, as the record does not say which it did.
const UNKNOWN_LAYER: &str = "unknown";

/// The cases must have their `load` already.
pub fn restate(record: &mut Object) {
    for_each_cpu(record, list_exited_time);
    if objects_in(record, "observations").next().is_none() {
        add_servers(record);
    }
    let first_host = objects_in(record, "observations").next();
    let servers = first_host.and_then(|observations| {
        add_woken(observations);
        observations.get("servers").cloned()
    });
    let servers: Vec<Server> = parsed(servers.as_ref());
    for case in objects_in(record, "cases") {
        if is_load(case, "command") && !case.contains_key("footprint") {
            add_own_io(case);
        }
        if is_load(case, "command") || is_load(case, "attached") {
            add_footprint(case, &servers);
        }
    }
}

/// A process was billed if the command made most of its wake-ups.
fn add_woken(observations: &mut Object) {
    const MIN_WAKE_UPS: u64 = 5;
    let counts: Vec<Value> = parsed(observations.remove("wake_ups").as_ref());
    let is_woken = |count: &&Value| {
        let [by_command, in_all] =
            ["by_command", "in_all"].map(|key| count[key].as_u64().unwrap_or(0));
        by_command >= MIN_WAKE_UPS && by_command >= in_all.div_ceil(2)
    };
    let woken = counts.iter().filter(is_woken).map(|count| count["pid"].clone());
    observations.insert("woken_pids".to_owned(), woken.collect());
}

/// The time of exited processes was one sum, which cgroup v1's count replaced where there was one.
fn list_exited_time(cpu: &mut Object) {
    let exited_ns = cpu.remove("exited_ns").and_then(|ns| ns.as_u64()).unwrap_or(0);
    if exited_ns > 0
        && cpu.get("cgroup_surplus_ns").is_none_or(Value::is_null)
        && let Some(tasks) = cpu.entry("tasks").or_insert(json!([])).as_array_mut()
    {
        tasks.push(json!({"name": "short-lived tasks", "cpu_ns": exited_ns}));
    }
}

/// The first release looked for no servers. Where one is likely, the programs that its own summary
/// billed become the servers, each with a made-up process id.
fn add_servers(record: &mut Object) {
    let (mut names, mut servers, mut hosts) = (Vec::new(), Vec::new(), 1);
    for case in objects_in(record, "cases") {
        let Some(layer) = served_layer(case) else { continue };
        hosts = hosts.max(
            objects_in(case, "trials").next().map_or(0, |trial| objects_in(trial, "hosts").count()),
        );
        let cpu = object_at(case, "summary").and_then(|summary| object_at(summary, "cpu"));
        for part in cpu.into_iter().flat_map(|cpu| objects_in(cpu, "parts")) {
            if part.get("kind") == Some(&json!("process")) {
                names.push(part.get("name").cloned());
                let first = names.iter().position(|name| name.as_ref() == part.get("name"));
                servers.push(json!({"pid": first, "layer": layer}));
            }
        }
    }
    for_each_cpu(record, |cpu| {
        for task in objects_in(cpu, "tasks") {
            let pid = names.iter().position(|name| name.as_ref() == task.get("name"));
            if let Some((pid, ns)) = pid.zip(task.get("cpu_ns").cloned()) {
                task.insert("ns_by_pid".to_owned(), json!({pid.to_string(): ns}));
            }
        }
    });
    if !servers.is_empty() {
        let each = (0..hosts).map(|host| json!({"host": host, "servers": servers}));
        record.insert("observations".to_owned(), each.collect());
    }
}

/// Returns the name of a layer of the case, if a program that rose in its trials is likely to serve it.
fn served_layer(case: &mut Object) -> Option<String> {
    let is_measured = |trial: &&mut Object| trial.get("role") == Some(&json!("measure"));
    if objects_in(case, "trials").filter(is_measured).count() < MIN_TRIALS {
        return None;
    } else if is_load(case, "command") {
        return Some(UNKNOWN_LAYER.to_owned());
    }
    let mut targets = objects_in(case, "workloads").map(|one| parsed::<Target>(one.get("target")));
    Some(targets.find(Target::may_have_a_server)?.stack.first()?.name.clone())
}

/// The first release gave a command the bytes of all the devices, and saved them as the trial's.
fn add_own_io(case: &mut Object) {
    for trial in objects_in(case, "trials") {
        let bytes: u64 = parsed(trial.get("bytes"));
        let Some(host) = objects_in(trial, "hosts").next() else { continue };
        let [read, written] = ["read_bytes", "write_bytes"].map(|key| {
            objects_in(host, "devices").map(|device| parsed::<f64>(device.get(key))).sum::<f64>()
        });
        let read_bytes = bytes.min((bytes as f64 * read / (read + written)) as u64);
        if let Some(own) = object_at(host, "cpu").and_then(|cpu| object_at(cpu, "own")) {
            own.entry("io")
                .or_insert(json!({"read_bytes": read_bytes, "write_bytes": bytes - read_bytes}));
        }
    }
}

/// No release saved what a program had used, so it may have used every server and every device.
fn add_footprint(case: &mut Object, servers: &[Server]) {
    let served = servers.iter().map(|server| (Layer::FILESYSTEM.to_owned(), server.layer.clone()));
    let devices = hosts_in(case).flat_map(|host| objects_in(host, "devices"));
    let devices = devices.map(|device| (parsed(device.get("kind")), parsed(device.get("name"))));
    let layers = BTreeSet::from_iter(served.chain(devices)).into_iter();
    let layers = layers.map(|(kind, name)| Layer { kind, name, ..Layer::default() }).collect();
    let footprint = Footprint { layers, wrote_elsewhere: true, ..Footprint::default() };
    case.entry("footprint").or_insert(json!(footprint));
}

fn is_load(case: &Object, load: &str) -> bool {
    case.get("load").is_some_and(|own| own == load)
}

fn parsed<'a, T: Deserialize<'a> + Default>(value: Option<&'a Value>) -> T {
    value.and_then(|value| T::deserialize(value).ok()).unwrap_or_default()
}

fn hosts_in(case: &mut Object) -> impl Iterator<Item = &mut Object> {
    objects_in(case, "trials").flat_map(|trial| objects_in(trial, "hosts"))
}

/// Visits the counters of every rest and every trial.
fn for_each_cpu(record: &mut Object, mut visit: impl FnMut(&mut Object)) {
    objects_in(record, "background").filter_map(|rest| object_at(rest, "cpu")).for_each(&mut visit);
    let hosts = objects_in(record, "cases").flat_map(hosts_in);
    hosts.filter_map(|host| object_at(host, "cpu")).for_each(visit);
}
