//! A channel's consumers and prefetch limits, in the order in which they must be asked for again.

use std::collections::VecDeque;

use leveret_amqp::Method;
use leveret_amqp::method::{BasicConsume, BasicQos};

/// A method that waits for its answer.
#[derive(Clone)]
pub struct Call {
    pub frame: Vec<u8>,
    /// Whether the application is to hear the answer.
    pub is_told: bool,
    pub subject: Subject,
}

#[derive(Clone, PartialEq)]
pub enum Subject {
    Other,
    /// A purge or a delete. It is never sent twice, since others may have published meanwhile.
    Removal,
    Prefetch {
        global: bool,
    },
    /// Its tag is settled by the answer.
    NewConsumer,
    /// A reader of a stream is not resubscribed, since its offset would repeat or skip messages.
    Consumer {
        tag: Vec<u8>,
        can_resume: bool,
    },
    Cancel {
        tag: Vec<u8>,
    },
}

impl Call {
    /// One that wants no answer is made to ask for one, so that it is known whether it arrived.
    pub fn new(channel: u16, mut method: Method) -> Option<Self> {
        let no_wait = match &mut method {
            Method::ExchangeDeclare(call) => &mut call.no_wait,
            Method::ExchangeDelete(call) => &mut call.no_wait,
            Method::ExchangeBind(call) => &mut call.no_wait,
            Method::ExchangeUnbind(call) => &mut call.no_wait,
            Method::QueueDeclare(call) => &mut call.no_wait,
            Method::QueueBind(call) => &mut call.no_wait,
            Method::QueuePurge(call) => &mut call.no_wait,
            Method::QueueDelete(call) => &mut call.no_wait,
            Method::BasicConsume(call) => &mut call.no_wait,
            Method::BasicCancel(call) => &mut call.no_wait,
            Method::QueueUnbind(_)
            | Method::BasicQos(_)
            | Method::BasicGet(_)
            | Method::BasicRecover(_)
            | Method::ChannelFlow(_)
            | Method::AccessRequest(_) => &mut false,
            _ => return None,
        };
        let is_told = !std::mem::take(no_wait);
        let subject = match &method {
            &Method::BasicQos(BasicQos { global, .. }) => Subject::Prefetch { global },
            Method::QueuePurge(_) | Method::QueueDelete(_) | Method::ExchangeDelete(_) => Subject::Removal,
            Method::BasicConsume(_) => Subject::NewConsumer,
            Method::BasicCancel(cancel) => Subject::Cancel { tag: cancel.consumer_tag.to_vec() },
            _ => Subject::Other,
        };
        let mut frame = Vec::new();
        method.encode(channel, &mut frame);
        Some(Self { frame, is_told, subject })
    }
}

#[derive(Default)]
pub struct Standing(Vec<Call>);

impl Standing {
    /// Notes what a call has set up or ended, given its answer.
    pub fn record(&mut self, channel: u16, call: Call, answer: &Method) {
        match (&call.subject, answer) {
            (Subject::Prefetch { .. }, _) => {
                // A limit that no consumer started under is of no more use.
                let start = self.0.iter().rposition(|one| tag_of(one).is_some()).map_or(0, |last| last + 1);
                self.0.extract_if(start.., |one| one.subject == call.subject).for_each(drop);
                self.0.push(Call { is_told: false, ..call });
            }
            (Subject::NewConsumer, Method::BasicConsumeOk(accepted)) => {
                let asked = leveret_amqp::Frame::parse(&mut &call.frame[..], u32::MAX).ok().flatten();
                let Some(asked) = asked.and_then(|frame| BasicConsume::parse(frame.payload).ok()) else {
                    return;
                };
                let can_resume = asked.arguments.get(b"x-stream-offset").is_none();
                let (mut frame, consumer_tag) = (Vec::new(), accepted.consumer_tag);
                BasicConsume { consumer_tag, ..asked }.encode(channel, &mut frame);
                let subject = Subject::Consumer { tag: consumer_tag.to_vec(), can_resume };
                self.0.push(Call { frame, is_told: false, subject });
            }
            (Subject::Cancel { tag }, _) => self.cancel(tag),
            _ => {}
        }
    }

    pub fn cancel(&mut self, tag: &[u8]) {
        self.0.retain(|call| tag_of(call) != Some(tag));
    }

    /// Removes the consumers that cannot go on over a new link, and gives their tags.
    pub fn take_unresumable(&mut self) -> impl Iterator<Item = Vec<u8>> {
        let lost =
            self.0.extract_if(.., |call| matches!(call.subject, Subject::Consumer { can_resume: false, .. }));
        lost.filter_map(|call| tag_of(&call).map(Vec::from))
    }

    pub fn calls(&self) -> VecDeque<Call> {
        self.0.iter().cloned().collect()
    }
}

pub fn tag_of(call: &Call) -> Option<&[u8]> {
    if let Subject::Consumer { tag, .. } = &call.subject { Some(tag) } else { None }
}
