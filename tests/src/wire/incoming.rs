use std::fmt;

use leveret_amqp::method::*;

use crate::Closed;

/// A method, with its content if it has any.
#[derive(Default)]
pub struct Incoming {
    pub channel: u16,
    pub properties: Vec<u8>,
    pub body: Vec<u8>,
    pub(super) payload: Vec<u8>,
}

impl Incoming {
    pub fn method(&self) -> Method<'_> {
        Method::parse(&self.payload).unwrap()
    }

    #[track_caller]
    pub fn delivery(&self) -> BasicDeliver<'_> {
        let Method::BasicDeliver(delivery) = self.method() else {
            panic!("expected a delivery, got {self:?}")
        };
        delivery
    }

    pub fn closed(&self) -> Option<Closed> {
        let (Method::ChannelClose(ChannelClose { reply_code, reply_text, .. })
        | Method::ConnectionClose(ConnectionClose { reply_code, reply_text, .. })) = self.method()
        else {
            return None;
        };
        Some(Closed { code: reply_code, text: String::from_utf8_lossy(reply_text).into_owned() })
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.closed() {
            Some(closed) => write!(formatter, "{closed:?} on channel {}", self.channel),
            None => write!(formatter, "{:?} on channel {}", self.method(), self.channel),
        }
    }
}
