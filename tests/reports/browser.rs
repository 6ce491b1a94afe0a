//! Headless Chromium, driven through its DevTools protocol over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::support::files::Dir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update --remote-debugging-pipe";

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Value,
    calls: u64,
    /// Since the page was opened.
    events: Vec<Value>,
    home: Dir,
}

impl Browser {
    pub fn start() -> Self {
        let home = Dir::public();
        // Chromium reads descriptor 3 and writes 4, and its sandbox refuses root.
        let mut child = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .args(FLAGS.split_whitespace())
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", home.join("profile")))
            .env("TMPDIR", home.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let output = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            output
                .map_while(|bytes| serde_json::from_slice(&bytes).ok())
                .all(|message| sender.send(message).is_ok())
        });
        let mut browser =
            Self { child, messages, session: Value::Null, calls: 0, events: Vec::new(), home };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].clone();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(format!("{call}\0").as_bytes()).expect("is chromium installed?");
        loop {
            let message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let message =
            self.messages.recv_timeout(Duration::from_secs(120)).expect("chromium is silent");
        self.events.push(message.clone());
        message
    }

    fn seen<'a>(&'a self, method: &'a str) -> impl Iterator<Item = &'a Value> {
        self.events.iter().filter(move |event| event["method"] == method)
    }

    pub fn open(&mut self, html: &str) {
        let path = self.home.join(&format!("page{}.html", self.calls));
        std::fs::write(&path, html).unwrap();
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{path}")}));
        while self.evaluate("location.protocol + document.readyState") != "file:complete" {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn resize(&mut self, width: u32) {
        let metrics =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        let call = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let answer = self.call("Runtime.evaluate", call);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].clone()
    }

    /// Whatever the page has logged, thrown, or asked for beyond itself.
    pub fn disturbances(&mut self) -> Vec<Value> {
        self.evaluate("new Promise(requestAnimationFrame)");
        let requests = self.seen("Network.requestWillBeSent").skip(1);
        let noises = ["Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"];
        requests.chain(noises.into_iter().flat_map(|method| self.seen(method))).cloned().collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
