//! Joins the frames of one channel into methods and whole messages.

use anyhow::{Result, bail, ensure};
use leveret_amqp::method::{BasicDeliver, BasicGetOk, BasicPublish, BasicReturn};
use leveret_amqp::{Content, ContentHeader, Frame, FrameKind, Method, MethodId};

/// The most that RabbitMQ or Leveret can be set to take.
const MAX_BODY_BYTES: u64 = 512 << 20;
const KEPT_BODY_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Assembler {
    expected: Option<FrameKind>,
    method: Vec<u8>,
    properties: Vec<u8>,
    body: Vec<u8>,
    body_bytes: usize,
}

impl Assembler {
    /// A method without a message has empty content. A body of one frame is not copied.
    #[inline]
    pub fn take<'a>(&'a mut self, frame: Frame<'a>) -> Result<Option<(Method<'a>, Content<'a>)>> {
        let body = match (frame.kind, self.expected) {
            (FrameKind::Heartbeat, _) => return Ok(None),
            (FrameKind::Method, None) => {
                self.body.clear();
                self.body.shrink_to(KEPT_BODY_BYTES);
                if let Some(BasicPublish::ID | BasicDeliver::ID | BasicReturn::ID | BasicGetOk::ID) =
                    MethodId::of(frame.payload)
                {
                    frame.payload.clone_into(&mut self.method);
                    self.expected = Some(FrameKind::Header);
                    return Ok(None);
                }
                return Ok(Some((Method::parse(frame.payload)?, Content { properties: &[], body: &[] })));
            }
            (FrameKind::Header, Some(FrameKind::Header)) => {
                let ContentHeader { body_size, properties } = ContentHeader::parse(frame.payload)?;
                ensure!(body_size <= MAX_BODY_BYTES, "a message of {body_size} bytes is too large");
                properties.clone_into(&mut self.properties);
                (self.expected, self.body_bytes) = (Some(FrameKind::Body), body_size as usize);
                &[]
            }
            (FrameKind::Body, Some(FrameKind::Body)) => {
                if self.body.is_empty() && frame.payload.len() >= self.body_bytes {
                    frame.payload
                } else {
                    self.body.reserve_exact(self.body_bytes - self.body.len());
                    self.body.extend_from_slice(frame.payload);
                    &self.body
                }
            }
            (kind, expected) => {
                bail!(
                    "expected {} frame, got {} frame instead",
                    name(expected.unwrap_or(FrameKind::Method)),
                    name(kind)
                )
            }
        };
        ensure!(body.len() <= self.body_bytes, "a body is longer than its header says");
        if body.len() < self.body_bytes {
            return Ok(None);
        }
        self.expected = None;
        Ok(Some((Method::parse(&self.method)?, Content { properties: &self.properties, body })))
    }
}

fn name(kind: FrameKind) -> &'static str {
    match kind {
        FrameKind::Header => "content header",
        FrameKind::Body => "content body",
        _ => "method",
    }
}
