//! Heartbeats, deadlines, and giving back memory when nothing happens.

use std::time::{Duration, Instant};

use leveret_amqp::HEARTBEAT_FRAME;

use super::{Ending, Session};
use crate::amqp::input::Input;

const IDLE_AFTER: Duration = Duration::from_secs(1);
/// Beats are half a heartbeat interval apart, and the standard allows for two silent intervals.
const MOST_SILENT_BEATS: u8 = 5;

pub struct Timers {
    /// Something has happened in this turn.
    pub is_active: bool,
    idle_at: Instant,
    last_beat: Instant,
    /// The bytes received and sent by then.
    at_last_beat: (u64, u64),
    silent_beats: u8,
}

impl Timers {
    pub fn new(now: Instant) -> Self {
        Self { is_active: true, idle_at: now, last_beat: now, at_last_beat: (0, 0), silent_beats: 0 }
    }
}

impl Session {
    pub(super) fn tick(&mut self) {
        self.beat();
        for key in self.channels.open().map(|channel| channel.key).collect::<Vec<_>>() {
            self.on_channel(key, |channel, link| channel.tick(link));
        }
    }

    fn beat(&mut self) {
        let period = Duration::from_secs(self.link.caller.client.heartbeat_seconds.into()) / 2;
        if period.is_zero() || !self.link.is_due(self.timers.last_beat + period) {
            return;
        }
        let (is_listening, timers) = (self.wants_input(), &mut self.timers);
        let (received_before, sent_before) = timers.at_last_beat;
        timers.at_last_beat = (self.received_bytes, self.sent_bytes);
        if self.sent_bytes == sent_before && self.link.output.is_empty() {
            self.link.output.frames.extend_from_slice(&HEARTBEAT_FRAME);
            timers.at_last_beat.1 += HEARTBEAT_FRAME.len() as u64;
        }
        // A client is not silent just because it is not being read.
        let is_silent = is_listening && self.received_bytes == received_before && self.ending.is_none();
        timers.silent_beats = if is_silent { timers.silent_beats + 1 } else { 0 };
        timers.last_beat = self.link.now;
        self.link.tick_by(self.link.now + period);
        if timers.silent_beats >= MOST_SILENT_BEATS {
            self.end(Ending::Lost(format!("missed heartbeats from client, timeout: {:?}", period * 2)));
        }
    }

    pub(super) fn rest(&mut self, input: &mut Input) {
        if std::mem::take(&mut self.timers.is_active) || !self.serving.is_empty() {
            self.timers.idle_at = self.link.now + IDLE_AFTER;
        }
        if self.link.is_due(self.timers.idle_at) {
            input.release_memory();
            self.link.output.release_memory();
            self.link.flights.release_memory();
            self.link.view.release();
            (self.link.outbox, self.link.stamper, self.events) = Default::default();
            self.channels.open_mut().for_each(|channel| channel.release_memory());
        }
    }
}
