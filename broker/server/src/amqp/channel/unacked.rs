//! The deliveries that a channel's client has not settled, in runs of up to 64.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use leveret_queue::{ConsumerId, DeliveryNumber, Picks};

/// Deliveries are numbered from one on each channel, whichever consumer they are for.
pub type DeliveryTag = u64;

/// Deliveries to one consumer whose tags and numbers both follow on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub consumer: ConsumerId,
    pub first_tag: DeliveryTag,
    pub first_number: DeliveryNumber,
    /// Bit `i` stands for the tag `first_tag + i`.
    pub open: Picks,
    pub deadline: Instant,
}

impl Run {
    /// The queue's numbers for these deliveries.
    pub fn numbers(&self) -> impl Iterator<Item = Range<DeliveryNumber>> + use<> {
        stretches(self.open, self.first_number)
    }
}

/// The unbroken ranges in `picks`, counted from `first`.
fn stretches(Picks(mut picks): Picks, first: u64) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let start = (picks != 0).then(|| picks.trailing_zeros())?;
        let end = start + (picks >> start).trailing_ones();
        picks &= !Picks::all(end as usize).0;
        Some(first + u64::from(start)..first + u64::from(end))
    })
}

#[derive(Debug, PartialEq, Eq)]
pub struct UnknownTag;

#[derive(Default)]
pub struct Unacked {
    runs: BTreeMap<DeliveryTag, Run>,
    /// No run is due before this.
    earliest_deadline: Option<Instant>,
}

impl Unacked {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn upkeep_bytes(&self) -> usize {
        // A tree that only grows at its end has half-empty nodes.
        self.runs.len() * 2 * size_of::<(DeliveryTag, Run)>()
    }

    /// Adds the latest deliveries. Messages that were published one by one come in runs of one, which join here.
    #[inline]
    pub fn append(&mut self, run: Run) {
        if let Some(last) = self.runs.last_entry().map(|entry| entry.into_mut())
            && (last.consumer, last.deadline) == (run.consumer, run.deadline)
            && let span = u64::from(u64::BITS - last.open.0.leading_zeros())
            && (last.first_tag + span, last.first_number + span) == (run.first_tag, run.first_number)
            && span <= run.open.0.leading_zeros().into()
        {
            last.open.0 |= run.open.0 << span;
        } else {
            self.add(run);
        }
    }

    /// Adds a new run, or puts back one that was taken.
    pub fn add(&mut self, run: Run) {
        self.earliest_deadline = Some(self.earliest_deadline.unwrap_or(run.deadline).min(run.deadline));
        self.runs.entry(run.first_tag).or_insert(run).open.0 |= run.open.0;
    }

    /// Takes `tag`, and with `multiple` all before it, oldest first. Tag zero with `multiple` is all.
    pub fn take(
        &mut self,
        tag: DeliveryTag,
        multiple: bool,
        mut taken: impl FnMut(Run),
    ) -> Result<(), UnknownTag> {
        if tag == 0 && multiple {
            std::mem::take(&mut self.runs).into_values().for_each(taken);
            return Ok(());
        }
        let (_, run) = self.runs.range_mut(..=tag).next_back().ok_or(UnknownTag)?;
        let index = usize::try_from(tag - run.first_tag).map_err(|_| UnknownTag)?;
        if index >= u64::BITS as usize || !run.open.contains(index) {
            return Err(UnknownTag);
        }
        let wanted = if multiple { Picks::all(index + 1).0 } else { 1 << index };
        let last = Run { open: Picks(run.open.0 & wanted), ..*run };
        run.open.0 &= !wanted;
        if run.open.is_empty() {
            self.runs.remove(&last.first_tag);
        }
        if multiple {
            self.runs.extract_if(..last.first_tag, |_, _| true).for_each(|(_, run)| taken(run));
        }
        taken(last);
        Ok(())
    }

    pub fn earliest_deadline(&self) -> Option<Instant> {
        self.earliest_deadline
    }

    /// A run that is past its deadline, if there is one.
    pub fn overdue(&mut self, now: Instant) -> Option<Run> {
        self.earliest_deadline.filter(|deadline| *deadline <= now)?;
        let earliest = self.runs.values().min_by_key(|run| run.deadline).copied();
        self.earliest_deadline = earliest.map(|run| run.deadline);
        earliest.filter(|run| run.deadline <= now)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use leveret_queue::NodeId;
    use rand::prelude::*;

    use super::*;

    fn run(consumer: u64, first_tag: DeliveryTag, count: usize, deadline: Instant) -> Run {
        let consumer = ConsumerId { node: NodeId(1), number: consumer };
        Run { consumer, first_tag, first_number: first_tag * 1000, open: Picks::all(count), deadline }
    }

    #[test]
    fn any_order_of_acks_settles_what_a_plain_map_would() {
        for seed in 0..100 {
            let mut random = StdRng::seed_from_u64(seed);
            let (mut unacked, mut model, mut next) = (Unacked::default(), BTreeMap::new(), 1);
            for count in [64, 1, 7, 64, 30] {
                let run = run(random.random_range(0..3), next, count, Instant::now());
                model.extend((0..count as u64).map(|i| (next + i, (run.consumer, run.first_number + i))));
                unacked.add(run);
                next += count as u64;
            }
            for _ in 0..150 {
                let (tag, multiple) = (random.random_range(0..next + 70), random.random_bool(0.03));
                let covered = match (tag, multiple) {
                    (0, true) => Ok(0..=u64::MAX),
                    _ if !model.contains_key(&tag) => Err(UnknownTag),
                    _ => Ok(if multiple { 0 } else { tag }..=tag),
                };
                let expected =
                    covered.map(|tags| model.extract_if(tags, |_, _| true).map(|(_, held)| held).collect());
                let mut taken = Vec::new();
                let result = unacked.take(tag, multiple, |run| {
                    taken.extend(run.numbers().flatten().map(|number| (run.consumer, number)));
                });
                assert_eq!(result.map(|()| taken), expected, "seed {seed}");
                assert_eq!(unacked.is_empty(), model.is_empty());
            }
        }
    }

    #[test]
    fn single_deliveries_of_one_turn_share_their_records() {
        let (mut unacked, now, mut numbers) = (Unacked::default(), Instant::now(), Vec::new());
        (1..=130).for_each(|tag| unacked.append(Run { first_number: tag + 7, ..run(1, tag, 1, now) }));
        assert_eq!(unacked.runs.len(), 3);
        for tag in [64, 65, 130] {
            unacked.take(tag, false, |run| numbers.extend(run.numbers().flatten())).unwrap();
        }
        assert_eq!(numbers, [71, 72, 137]);
    }

    #[test]
    fn what_is_put_back_can_be_settled_again() {
        let whole = run(1, 1, 5, Instant::now());
        let (mut unacked, mut taken) = (Unacked::default(), Vec::new());
        unacked.add(whole);
        unacked.take(3, true, |run| taken.push(run)).unwrap();
        taken.drain(..).for_each(|run| unacked.add(run));
        unacked.take(0, true, |run| taken.push(run)).unwrap();
        assert_eq!(taken, [whole]);
    }

    #[test]
    fn only_an_unsettled_delivery_becomes_overdue() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut unacked = Unacked::default();
        [run(1, 1, 1, at(9)), run(2, 2, 1, at(5))].into_iter().for_each(|run| unacked.add(run));
        unacked.take(2, false, drop).unwrap();
        assert_eq!(unacked.overdue(at(6)), None);
        assert_eq!(unacked.overdue(at(9)), Some(run(1, 1, 1, at(9))));
    }
}
