//! Gives each publish of a channel one ack or nack, in as few frames as is safe.

use std::collections::BTreeMap;
use std::ops::Range;

use leveret_amqp::method::{BasicAck, BasicNack};

use crate::amqp::flights::Outcome;

/// Publishes are numbered from one, from the moment that confirms are switched on.
pub type PublishTag = u64;

pub struct Confirms {
    /// The client has heard of every publish below this one.
    oldest_pending: PublishTag,
    /// Later ones that it has heard of, as the start and end of ranges that do not touch.
    answered: BTreeMap<PublishTag, PublishTag>,
    decided: Vec<(Range<PublishTag>, Outcome)>,
}

impl Confirms {
    pub fn new() -> Self {
        Self { oldest_pending: 1, answered: BTreeMap::new(), decided: Vec::new() }
    }

    pub fn decide(&mut self, tags: Range<PublishTag>, outcome: Outcome) {
        match self.decided.last_mut() {
            Some((last, same)) if last.end == tags.start && *same == outcome => last.end = tags.end,
            _ => self.decided.push((tags, outcome)),
        }
    }

    /// Encodes what was decided, and returns how many publishes that acknowledges.
    pub fn encode(&mut self, channel: u16, out: &mut Vec<u8>) -> u64 {
        let mut decided = std::mem::take(&mut self.decided);
        decided.sort_unstable_by_key(|(tags, _)| tags.start);
        let mut accepted = 0;
        for run in
            decided.chunk_by(|(left, first), (right, second)| left.end == right.start && first == second)
        {
            let (tags, outcome) = (run[0].0.start..run[run.len() - 1].0.end, run[0].1);
            accepted += if outcome == Outcome::Accepted { tags.end - tags.start } else { 0 };
            let mut answer = |delivery_tag, multiple| match outcome {
                Outcome::Accepted => BasicAck { delivery_tag, multiple }.encode(channel, out),
                Outcome::Refused => BasicNack { delivery_tag, multiple, requeue: false }.encode(channel, out),
            };
            let end = self.answered.remove(&tags.end).unwrap_or(tags.end);
            // `multiple` speaks for all earlier publishes, so it needs them all to be answered.
            if tags.start == self.oldest_pending {
                answer(tags.end - 1, tags.end - tags.start > 1);
                self.oldest_pending = end;
            } else {
                tags.clone().for_each(|tag| answer(tag, false));
                match self.answered.range_mut(..tags.start).next_back() {
                    Some((_, earlier_end)) if *earlier_end == tags.start => *earlier_end = end,
                    _ => drop(self.answered.insert(tags.start, end)),
                }
            }
        }
        decided.clear();
        self.decided = decided;
        accepted
    }
}

#[cfg(test)]
mod tests {
    use leveret_amqp::{Frame, Method};
    use rand::prelude::*;

    use super::*;

    fn answers(confirms: &mut Confirms) -> Vec<(PublishTag, bool, Outcome)> {
        let mut bytes = Vec::new();
        confirms.encode(1, &mut bytes);
        let mut rest = &bytes[..];
        std::iter::from_fn(|| Frame::parse(&mut rest, 4096).unwrap())
            .map(|frame| match Method::parse(frame.payload).unwrap() {
                Method::BasicAck(ack) => (ack.delivery_tag, ack.multiple, Outcome::Accepted),
                Method::BasicNack(nack) => (nack.delivery_tag, nack.multiple, Outcome::Refused),
                other => panic!("{other:?}"),
            })
            .collect()
    }

    #[test]
    fn neighbours_decided_in_any_order_share_one_ack() {
        let mut confirms = Confirms::new();
        [3..5, 1..2, 2..3].into_iter().for_each(|tags| confirms.decide(tags, Outcome::Accepted));
        assert_eq!(answers(&mut confirms), [(4, true, Outcome::Accepted)]);
    }

    #[test]
    fn each_publish_gets_its_own_outcome_once_and_never_early() {
        for seed in 0..200 {
            let mut random = StdRng::seed_from_u64(seed);
            let mut confirms = Confirms::new();
            let mut tags: Vec<_> = (1..=40).collect();
            let mut unheard: BTreeMap<_, _> = tags.iter().map(|tag| (*tag, None)).collect();
            tags.shuffle(&mut random);
            for turn in tags.chunks(random.random_range(1..20)) {
                for &tag in turn {
                    let outcome = if random.random_bool(0.8) { Outcome::Accepted } else { Outcome::Refused };
                    confirms.decide(tag..tag + 1, outcome);
                    unheard.insert(tag, Some(outcome));
                }
                for (tag, multiple, outcome) in answers(&mut confirms) {
                    assert!(unheard.contains_key(&tag), "seed {seed}");
                    let mut covered = unheard.extract_if(if multiple { 0 } else { tag }..=tag, |_, _| true);
                    assert!(covered.all(|(_, decided)| decided == Some(outcome)), "seed {seed}");
                }
                assert!(unheard.values().all(Option::is_none), "seed {seed}");
            }
            assert!(unheard.is_empty() && confirms.answered.is_empty(), "seed {seed}");
        }
    }
}
