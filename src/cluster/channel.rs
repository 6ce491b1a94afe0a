//! Meetings of all ranks, at which a failure or a signal on one becomes known to all.
//!
//! All meetings are the same collective calls. So a rank that fails anywhere need only return its
//! error and come to its last meeting, which matches whichever the others are waiting at.

use std::cell::{Cell, OnceCell, RefCell};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::topology::Member;
use crate::failure::{Failure, Kind, Result};
use crate::plan::format::plural;
use crate::sys::launch::{Collectives, Counts};
use crate::sys::signal;

/// A waiting rank sleeps between looks, for longer as the wait goes on.
const MIN_SLEEP: Duration = Duration::from_micros(50);
const MAX_SLEEP: Duration = Duration::from_millis(5);
/// It spins for this long instead, when all must leave at the same moment.
const MAX_SPIN: Duration = Duration::from_millis(500);

/// After a signal, ranks that have not answered in this time are taken for dead.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// When a rank dies, `mpirun` sends the others SIGTERM, and SIGKILL a second later. Rank 0 has a
/// record to save in between.
const REPLY_TIMEOUT_BEFORE_KILL: Duration = Duration::from_millis(500);

pub struct Channel {
    link: RefCell<Box<dyn Collectives>>,
    pub rank: u32,
    /// Messages call this rank by this name.
    pub who: String,
    /// This says whether a signal had reached any rank at the last meeting.
    pub is_interrupted: Cell<bool>,
    /// This failure ended the meetings. All ranks learn it at the same one.
    failure: OnceCell<Failure>,
    /// This says whether a sum was given up, after which no call can be matched.
    is_disconnected: Cell<bool>,
}

/// A sum that is under way.
pub struct Sum<'a> {
    channel: &'a Channel,
    began: Instant,
    signalled: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Message {
    who: String,
    step: String,
    signal: Option<i32>,
    body: Result<Value>,
}

impl Channel {
    pub fn new(link: Box<dyn Collectives>, member: &Member) -> Self {
        let rank = link.rank();
        Self {
            link: RefCell::new(link),
            rank,
            who: member.as_rank(rank),
            is_interrupted: Cell::new(false),
            failure: OnceCell::new(),
            is_disconnected: Cell::new(false),
        }
    }

    pub fn meet<T: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned>(
        &self,
        step: &str,
        own: Result<T>,
        combine: impl FnOnce(Vec<T>) -> Result<R>,
    ) -> Result<R> {
        self.begin_sum(Counts::default())?.finish(Duration::ZERO)?;
        let own = self.message(step, signal::interrupted(), own);
        let gathered = self.link.borrow_mut().gather(&own);
        let reply = (self.rank == 0).then(|| match gathered.iter().map(|m| read(m)).collect() {
            Ok::<Vec<Message>, _>(messages) => {
                let signal = messages.iter().find_map(|message| message.signal);
                self.message(step, signal, bodies(messages).and_then(combine))
            }
            Err(failure) => self.message(step, None, Err::<R, _>(failure)),
        });
        let reply: Message = read(&self.broadcast(reply.unwrap_or_default())?)?;
        if let Some(signal) = reply.signal {
            signal::ask_to_end(signal);
            self.is_interrupted.set(true);
        }
        let body = reply.body.map_err(|failure| self.failure.get_or_init(|| failure).clone())?;
        serde_json::from_value(body).map_err(unreadable)
    }

    /// Returns on all ranks at the same moment, as nearly as can be.
    pub fn line_up(&self) -> Result<()> {
        self.begin_sum(Counts::default())?.finish(MAX_SPIN).map(drop)
    }

    pub fn begin_sum(&self, own: Counts) -> Result<Sum<'_>> {
        self.failure.get().cloned().map_or_else(|| Ok(self.begin_sum_unchecked(own)), Err)
    }

    /// Returns rank 0's `status`.
    pub fn close(&self, status: u8) -> u8 {
        if !self.is_disconnected.get()
            && let Ok(agreed) = self.broadcast(vec![status])
        {
            self.link.borrow_mut().finalize();
            return agreed[0];
        }
        signal::interrupted().map_or(status, |signal| 128 + signal as u8)
    }

    fn begin_sum_unchecked(&self, own: Counts) -> Sum<'_> {
        self.link.borrow_mut().begin_sum(own);
        Sum { channel: self, began: Instant::now(), signalled: None }
    }

    /// Rank 0 may take long to get here, so the others first wait asleep.
    fn broadcast(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        self.begin_sum_unchecked(Counts::default()).finish(Duration::ZERO)?;
        Ok(self.link.borrow_mut().broadcast(bytes))
    }

    fn message(&self, step: &str, signal: Option<i32>, body: Result<impl Serialize>) -> Vec<u8> {
        let body = body.and_then(|body| serde_json::to_value(body).map_err(unreadable));
        let message = Message { who: self.who.clone(), step: step.to_owned(), signal, body };
        serde_json::to_vec(&message).expect("a value is always JSON")
    }
}

impl Sum<'_> {
    /// Returns `None` while some rank has yet to add its counts.
    pub fn poll(&mut self) -> Result<Option<Counts>> {
        let channel = self.channel;
        let sum = channel.link.borrow_mut().poll_sum();
        let (None, Some(signal)) = (sum, signal::interrupted()) else { return Ok(sum) };
        let expects_kill = channel.rank == 0 && signal == libc::SIGTERM;
        let timeout = if expects_kill { REPLY_TIMEOUT_BEFORE_KILL } else { REPLY_TIMEOUT };
        if self.signalled.get_or_insert_with(Instant::now).elapsed() < timeout {
            return Ok(None);
        }
        channel.is_disconnected.set(true);
        let cause = "the job is being ended, and some rank no longer answers";
        let lost = || Failure::new(Kind::Io, cause, "the launcher's output names a rank that died");
        Err(channel.failure.get_or_init(lost).clone())
    }

    pub fn sleep(&self) {
        std::thread::sleep((self.began.elapsed() / 8).clamp(MIN_SLEEP, MAX_SLEEP));
    }

    fn finish(mut self, spin: Duration) -> Result<Counts> {
        loop {
            match self.poll()? {
                Some(sum) => return Ok(sum),
                // There may be more ranks than CPUs.
                None if self.began.elapsed() < spin => std::thread::yield_now(),
                None => self.sleep(),
            }
        }
    }
}

/// Returns what each rank brought, unless one brought a failure.
fn bodies<T: DeserializeOwned>(messages: Vec<Message>) -> Result<Vec<T>> {
    let mut failures =
        messages.iter().filter_map(|message| Some((&message.who, message.body.as_ref().err()?)));
    if let Some((who, failure)) = failures.next() {
        let alike = failures.filter(|(_, other)| other.cause == failure.cause).count();
        let cause = match alike {
            _ if alike + 1 == messages.len() => failure.cause.clone(),
            0 => format!("{who}: {}", failure.cause),
            _ => format!("{who} and {}: {}", plural(alike as u64, "other"), failure.cause),
        };
        return Err(Failure { cause, ..failure.clone() });
    }
    if let Some(stray) = messages.iter().find(|message| message.step != messages[0].step) {
        let (who, there, here) = (&stray.who, &stray.step, &messages[0].step);
        return Err(out_of_step(format!("{who} is at `{there}`, and rank 0 at `{here}`")));
    }
    let body = |message: Message| serde_json::from_value(message.body?).map_err(unreadable);
    messages.into_iter().map(body).collect()
}

fn read(bytes: &[u8]) -> Result<Message> {
    serde_json::from_slice(bytes).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Failure {
    out_of_step(error.to_string())
}

fn out_of_step(how: String) -> Failure {
    let cure = "start the same build of iotoll with the same arguments on every rank";
    Failure::usage(format!("the ranks are out of step: {how}"), cure)
}
