//! Exchanges that give each message to one of their bindings: by a hash, or by chance.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::targets::{Edit, Matches, QueueKey, Target};

/// Rendezvous hashing: each candidate draws a score from its name and the message's hash, and the best
/// wins. So every node chooses alike whatever the order of binds, and a candidate that comes or goes
/// moves only its own share.
#[derive(Clone)]
pub(crate) struct Candidates<Q>(Arc<Vec<Candidate<Q>>>);

#[derive(Clone)]
struct Candidate<Q> {
    weight: u32,
    seed: u64,
    target: Target<Q>,
}

impl<Q: QueueKey> Candidates<Q> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn edit(&mut self, edit: Edit, weight: u32, name: &str, target: &Target<Q>) {
        let seed = xxh3_64(name.as_bytes()) ^ u64::from(matches!(target, Target::Exchange(_)));
        let list = Arc::make_mut(&mut self.0);
        let position = list.partition_point(|other| (other.weight, other.seed) < (weight, seed));
        match edit {
            Edit::Add => list.insert(position, Candidate { weight, seed, target: target.clone() }),
            Edit::Remove => drop(list.remove(position)),
        }
    }

    pub fn choose(&self, hash: u64, admits: impl Fn(&Target<Q>) -> bool, matches: &mut Matches<Q>) {
        // Equal weights compare by their draws alone, which saves a logarithm for each.
        let finalists = self.0.chunk_by(|a, b| a.weight == b.weight).filter_map(|equals| {
            let admitted = equals.iter().filter(|candidate| admits(&candidate.target));
            let draws = admitted.map(|candidate| (scramble(candidate.seed ^ hash), candidate));
            let (draw, best) = draws.max_by_key(|(draw, _)| *draw)?;
            Some(((draw as f64 / u64::MAX as f64).ln() / f64::from(best.weight), best))
        });
        let Some((_, winner)) = finalists.max_by(|(a, _), (b, _)| a.total_cmp(b)) else { return };
        matches.patterns += 1;
        match &winner.target {
            Target::Queue(queue) => matches.queues.push(*queue),
            Target::Exchange(name) => matches.exchanges.push(name.clone()),
        }
    }
}

pub(crate) fn scramble(value: u64) -> u64 {
    xxh3_64(&value.to_le_bytes())
}

/// A consistent-hash binding's key.
pub(crate) fn weight(key: &[u8]) -> Option<u32> {
    str::from_utf8(key).ok()?.parse().ok().filter(|weight| *weight > 0)
}
