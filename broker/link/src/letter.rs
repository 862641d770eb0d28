use leveret_amqp::Content;
use leveret_amqp::method::BasicPublish;

use crate::peer::Output;

/// Whether it is mandatory, and the lengths of exchange (`u8`), routing key (`u8`) and properties (`u32`).
const FIXED_BYTES: usize = 7;

/// A message with its address, in one buffer. A sidecar's outbox keeps these bytes as a body.
#[derive(Clone, Debug, PartialEq)]
pub struct Letter(Vec<u8>);

impl Letter {
    #[inline]
    pub(crate) fn new(to: &BasicPublish, Content { properties, body }: Content) -> Self {
        let lengths = [to.mandatory.into(), to.exchange.len() as u8, to.routing_key.len() as u8];
        let properties_bytes = (properties.len() as u32).to_be_bytes();
        Self([&lengths, &properties_bytes[..], to.exchange, to.routing_key, properties, body].concat())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        split(bytes).map(|_| Self(bytes.to_vec()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub(crate) fn parts(&self) -> (BasicPublish<'_>, Content<'_>) {
        split(&self.0).expect("a letter is whole")
    }

    /// The exchange and the routing key.
    pub(crate) fn address(&self) -> (Vec<u8>, Vec<u8>) {
        let (to, _) = self.parts();
        (to.exchange.to_vec(), to.routing_key.to_vec())
    }

    #[inline]
    pub(crate) fn encode(&self, channel: u16, out: &mut Output) {
        let (to, content) = self.parts();
        to.encode(channel, &mut out.frames);
        content.encode(channel, out.frame_max, &mut out.frames);
    }
}

#[inline]
fn split(bytes: &[u8]) -> Option<(BasicPublish<'_>, Content<'_>)> {
    let (&[mandatory, exchange, key, ref properties @ ..], mut rest) =
        bytes.split_first_chunk::<FIXED_BYTES>()?;
    let (exchange, routing_key) = (rest.split_off(..exchange as usize)?, rest.split_off(..key as usize)?);
    let properties = rest.split_off(..u32::from_be_bytes(*properties) as usize)?;
    let to = BasicPublish { exchange, routing_key, mandatory: mandatory != 0, immediate: false };
    Some((to, Content { properties, body: rest }))
}
