//! The check of a run, in memory that does not grow with its length.
//!
//! Order is checked by each consumer as messages arrive. Loss, duplicates and misrouting are checked
//! at the end, by a count and a sum of hashes for each flow in each queue.

use anyhow::{Result, bail, ensure};

use crate::Load;
use crate::stamp::Stamp;
use crate::topology::{Route, routes};

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    digest: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, sequence: u64) {
        // A sum of plain numbers would let a loss and a duplicate cancel out too easily.
        let product = u128::from(sequence + 1) * 0x9e37_79b9_7f4a_7c15;
        let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        self.digest = self.digest.wrapping_add(hash ^ hash >> 32);
        self.count += 1;
    }
}

/// What one consumer got from one queue.
pub(crate) struct Account {
    pub queue: u32,
    flows: Vec<Tally>,
    /// The least sequence number that may come next, in each lane of each flow.
    next: Vec<u64>,
}

impl Account {
    pub fn new(load: &Load, queue: u32) -> Self {
        Self {
            queue,
            flows: vec![Tally::default(); load.flows()],
            next: vec![0; load.flows() * load.lanes()],
        }
    }

    #[inline]
    pub fn record(&mut self, load: &Load, Stamp { flow, sequence, .. }: Stamp) -> Result<()> {
        let Some(tally) = self.flows.get_mut(usize::from(flow)) else {
            bail!("queue {} delivered a message that this run did not publish", self.queue);
        };
        tally.add(sequence);
        let Some(next) = self.next.get_mut(usize::from(flow) * load.lanes() + load.lane(sequence)) else {
            return Ok(());
        };
        if sequence < *next {
            let (queue, last) = (self.queue, *next - 1);
            let fault = if sequence == last { "duplicated" } else { "out of order or duplicated" };
            bail!("{fault}: queue {queue} delivered message {sequence} of a publisher after its {last}");
        }
        *next = sequence + 1;
        Ok(())
    }
}

/// Compares the consumers' accounts with the number of messages that each publisher sent.
pub(crate) fn reconcile(load: &Load, sent: &[u64], accounts: &[Account]) -> Result<()> {
    let mut received = vec![vec![Tally::default(); load.flows()]; load.queues as usize];
    for account in accounts {
        for (total, tally) in received[account.queue as usize].iter_mut().zip(&account.flows) {
            total.count += tally.count;
            total.digest = total.digest.wrapping_add(tally.digest);
        }
    }
    let expected = expected(load, sent);
    // The queues of a fan-out all expect the same.
    for (queue, (received, expected)) in received.iter().zip(expected.iter().cycle()).enumerate() {
        for (got, due) in received.iter().zip(expected) {
            let (count, total) = (got.count, due.count);
            ensure!(
                count >= total,
                "lost: queue {queue} delivered {count} of a publisher's {total} messages"
            );
            ensure!(count == total, "duplicated: queue {queue} delivered {count} messages for {total}");
            ensure!(got.digest == due.digest, "queue {queue} lost messages and delivered others instead");
        }
    }
    Ok(())
}

fn expected(load: &Load, sent: &[u64]) -> Vec<Vec<Tally>> {
    let routes: Vec<Route> = routes(load).collect();
    let distinct_queues = u64::from(load.queues) / load.copies();
    let mut tallies = vec![vec![Tally::default(); load.flows()]; distinct_queues as usize];
    for (publisher, &count) in (0..).zip(sent) {
        for (sequence, route) in (0..count).zip(routes.iter().cycle()) {
            tallies[route.queue as usize][usize::from(route.flow(load, publisher))].add(sequence);
        }
    }
    tallies
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::load;

    /// The verdict on what some consumers got, as a queue and sequence numbers, of four messages.
    fn verdict(arguments: &str, consumers: &[(u32, &[u64])]) -> Result<()> {
        let load = load(arguments);
        let mut accounts = Vec::new();
        for &(queue, sequences) in consumers {
            let mut account = Account::new(&load, queue);
            for &sequence in sequences {
                account.record(&load, Stamp { flow: 0, sequence, sent_nanos: 0 })?;
            }
            accounts.push(account);
        }
        reconcile(&load, &[4], &accounts)
    }

    #[test]
    fn consumers_may_share_a_queue_in_any_way() {
        verdict("", &[(0, &[0, 3]), (0, &[1, 2])]).unwrap();
    }

    #[test]
    fn a_message_given_to_two_consumers_is_a_duplicate() {
        let error = verdict("", &[(0, &[0, 1, 3]), (0, &[1, 2])]).unwrap_err();
        assert!(error.to_string().starts_with("duplicated"));
    }

    #[test]
    fn duplicates_do_not_make_up_for_losses() {
        assert!(verdict("", &[(0, &[0, 3]), (0, &[0, 3])]).is_err());
    }

    #[test]
    fn a_message_in_the_wrong_queue_fails_the_run() {
        verdict("--queues 2", &[(0, &[0, 2]), (1, &[1, 3])]).unwrap();
        assert!(verdict("--queues 2", &[(0, &[0, 1]), (1, &[2, 3])]).is_err());
    }

    #[test]
    fn every_queue_of_a_fanout_must_deliver_everything() {
        let fanout = "--queues 2 --exchange fanout";
        verdict(fanout, &[(0, &[0, 1, 2, 3]), (1, &[0, 1, 2, 3])]).unwrap();
        let error = verdict(fanout, &[(0, &[0, 1, 2, 3]), (1, &[0, 1, 2])]).unwrap_err();
        assert!(error.to_string().starts_with("lost: queue 1"));
    }
}
