use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use leveret_amqp::method::{BasicAck, BasicConsume, ConfirmSelect, TxCommit, TxSelect};
use leveret_amqp::{Content, FRAME_OVERHEAD_BYTES, FrameKind, Method};

use crate::confirms::Confirms;
use crate::connection::{CHANNEL, Connection, WRITE_BYTES, unexpected};
use crate::pattern::PLACEHOLDER;
use crate::progress::{POLL, Progress};
use crate::stamp::{STAMP_BYTES, Stamp};
use crate::topology::{REPLY_QUEUE, Route, Topology, routes};
use crate::{Answer, Load};

/// Roughly what a broker keeps for a message besides its body.
const MESSAGE_OVERHEAD_BYTES: u64 = 64;

/// The messages of every route, encoded in advance. On the wire each is its head, a stamp and the tail.
pub(crate) struct Templates {
    heads: Vec<(Route, Vec<u8>)>,
    /// How far before the end of each head its placeholder starts, if it has one.
    placeholder_from_end: Option<usize>,
    tail: Vec<u8>,
}

impl Templates {
    pub fn new(topology: &Topology, frame_max: u32) -> Result<Self> {
        // Random bytes, so that no broker gains by compression.
        let mut body = vec![0; topology.load.size as usize];
        rand::fill(&mut body[..]);
        let (mut heads, mut frames, mut body_start) = (Vec::new(), Vec::new(), 0);
        for route in routes(&topology.load) {
            let content = Content { properties: &topology.properties(route)?, body: &body };
            frames.clear();
            content.encode(CHANNEL, frame_max, &mut frames);
            // The end marker is the one byte of a frame's overhead that follows its payload.
            body_start = frames.len().min(content.header_frame_bytes() + FRAME_OVERHEAD_BYTES - 1);
            heads.push((route, [&topology.publish_frame(route), &frames[..body_start]].concat()));
        }
        let position = frames[..body_start].windows(PLACEHOLDER.len()).position(|part| part == PLACEHOLDER);
        let placeholder_from_end = position.map(|position| body_start - position);
        let stamp_bytes = if topology.load.is_stamped() { STAMP_BYTES } else { 0 };
        Ok(Self { heads, placeholder_from_end, tail: frames.split_off(body_start + stamp_bytes) })
    }
}

pub(crate) struct Publisher<'a> {
    pub connection: Connection,
    load: &'a Load,
    id: u16,
    sent: u64,
    confirms: Confirms,
}

impl<'a> Publisher<'a> {
    pub fn new(mut connection: Connection, load: &'a Load, id: u16) -> Result<Self> {
        if load.confirm_window > 0 {
            let select: Method = match load.answer {
                Answer::Confirm => ConfirmSelect::default().into(),
                Answer::Commit => TxSelect {}.into(),
                Answer::Reply => {
                    BasicConsume { queue: REPLY_QUEUE, no_ack: true, ..Default::default() }.into()
                }
            };
            connection.call(select)?;
        }
        Ok(Self { connection, load, id, sent: 0, confirms: Confirms::default() })
    }

    /// Publishes its share of the load, waits for the confirms, and returns how many it sent.
    pub fn run(mut self, templates: &Templates, progress: &Progress, has_consumers: bool) -> Result<u64> {
        let load = self.load;
        let mut out = Vec::new();
        let longest_head = templates.heads.iter().map(|(_, head)| head.len()).max().unwrap_or(0);
        let per_write = (WRITE_BYTES / (longest_head + STAMP_BYTES + templates.tail.len())).max(1) as u64;
        let max_backlog =
            (u64::from(load.max_backlog_mib) << 20) / (u64::from(load.size) + MESSAGE_OVERHEAD_BYTES);
        // A large message goes alone, and its tail is written from where it is.
        let (copied_tail, large_tail) = templates.tail.split_at(if templates.tail.len() < WRITE_BYTES {
            templates.tail.len()
        } else {
            0
        });
        let first_id = rand::random::<u64>() >> 2;
        let mut heads = templates.heads.iter().cycle();
        while let Some(wanted) = self.wanted(progress) {
            if has_consumers && progress.backlog() > max_backlog {
                if load.answer == Answer::Commit {
                    self.await_all()?;
                }
                thread::sleep(POLL);
                continue;
            }
            let count = wanted.min(per_write).min(self.await_window()?);
            let sent_nanos = if load.measures_latency() { progress.nanos() } else { 0 };
            for (sequence, (route, head)) in (self.sent..self.sent + count).zip(&mut heads) {
                if let Some(from_end) = templates.placeholder_from_end {
                    let (before, rest) = head.split_at(head.len() - from_end);
                    out.extend_from_slice(before);
                    out.extend_from_slice(&load.pattern_digits(first_id, sequence));
                    out.extend_from_slice(&rest[PLACEHOLDER.len()..]);
                } else {
                    out.extend_from_slice(head);
                }
                let sent_nanos = sent_nanos + load.delay(sequence).as_nanos() as u64;
                if load.is_stamped() {
                    out.extend_from_slice(
                        &Stamp { flow: route.flow(load, self.id), sequence, sent_nanos }.to_bytes(),
                    );
                }
                out.extend_from_slice(copied_tail);
            }
            self.connection.write(&out)?;
            self.connection.write(large_tail)?;
            out.clear();
            self.sent += count;
            progress.add_due(count * load.copies());
        }
        self.await_all()?;
        self.connection.close().map(|()| self.sent)
    }

    fn await_all(&mut self) -> Result<()> {
        while self.load.confirm_window > 0 && self.confirms.count() < self.sent {
            self.read_confirms()?;
        }
        Ok(())
    }

    /// How many messages to send now, after waiting for their time; or none ever again.
    fn wanted(&self, progress: &Progress) -> Option<u64> {
        let (load, elapsed) = (self.load, progress.start.elapsed());
        let (id, publishers) = (u64::from(self.id), u64::from(load.publishers));
        // The publishers take the messages of the whole load in turn.
        let unsent_of = |total: u64| total.saturating_sub(id).div_ceil(publishers).saturating_sub(self.sent);
        let left = match load.messages {
            _ if progress.is_over() => 0,
            Some(total) => unsent_of(total),
            None if elapsed < load.duration => u64::MAX,
            None => 0,
        };
        if left == 0 {
            return None;
        }
        let Some(rate) = load.rate.map(f64::from) else { return Some(left) };
        let next = Duration::from_secs_f64((self.sent * publishers + id) as f64 / rate);
        thread::sleep(next.saturating_sub(elapsed).min(POLL));
        let scheduled = (progress.start.elapsed().as_secs_f64() * rate) as u64 + 1;
        Some(unsent_of(scheduled).min(left))
    }

    /// Returns the room in the confirm window, once there is some.
    fn await_window(&mut self) -> Result<u64> {
        let window = u64::from(self.load.confirm_window);
        if window == 0 {
            return Ok(u64::MAX);
        }
        while self.sent - self.confirms.count() == window {
            self.read_confirms()?;
        }
        Ok(window - (self.sent - self.confirms.count()))
    }

    fn read_confirms(&mut self) -> Result<()> {
        let up_to = |delivery_tag| BasicAck { delivery_tag, multiple: true };
        if self.load.answer == Answer::Commit {
            self.connection.call(TxCommit {})?;
            return self.confirms.record(up_to(self.sent), self.sent);
        }
        let expects_replies = self.load.answer == Answer::Reply;
        self.connection.await_input()?;
        self.connection.frames(|frame| match frame.kind {
            FrameKind::Method => match Method::parse(frame.payload)? {
                Method::BasicAck(ack) => self.confirms.record(ack, self.sent),
                Method::BasicDeliver(_) if expects_replies => Ok(()),
                other => Err(unexpected(&other)),
            },
            // A reply has no body.
            FrameKind::Header if expects_replies => {
                self.confirms.record(up_to(self.confirms.count() + 1), self.sent)
            }
            FrameKind::Heartbeat => Ok(()),
            _ => bail!("the broker sent a message to a publisher"),
        })
    }
}
