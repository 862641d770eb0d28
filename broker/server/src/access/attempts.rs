//! Slows the guessing of passwords.
//!
//! After a few failures under one name from one address, each further attempt of that pair waits for its
//! turn before the password is looked at, so that hanging up early or trying many at once tells nothing.
//! An address that fails under many names has only its failures answered late, since others may share it.

use std::hash::{BuildHasher, Hash, RandomState};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::pace::Pace;

const PAIR_COST: Duration = Duration::from_secs(1);
const ADDRESS_COST: Duration = Duration::from_millis(100);
/// A debt up to this delays nothing: ten failures of a pair, or a hundred of an address.
const FORGIVEN: Duration = Duration::from_secs(10);
/// An attempt whose turn is further off is refused unheard. The handshake's own timeout is twice this.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const LATE_ANSWER: Duration = Duration::from_secs(1);
const REMEMBERED: Duration = Duration::from_secs(600);
const ROWS: usize = 1024;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("the user or the password is wrong")]
    Wrong,
    #[error("too many failed logins of this user from this address: try again in a few seconds")]
    TooMany,
}

#[derive(Default)]
pub struct Attempts {
    debts: Debts,
    /// The wrong passwords of late, as keyed hashes.
    tried: Debts,
}

#[derive(Default)]
struct Debts {
    hasher: RandomState,
    /// Made at the first failure. A key lives in one row, where the smallest debt gives way to it.
    rows: Mutex<Vec<[(u64, Pace); 4]>>,
}

impl Attempts {
    /// Runs `check` when it is this attempt's turn.
    pub async fn make<T>(
        &self,
        address: IpAddr,
        user: &str,
        password: &[u8],
        check: impl FnOnce() -> Option<T>,
    ) -> Result<T, Denial> {
        let (address, now) = (address.to_canonical(), Instant::now());
        // A repeat is no new guess. Clients with an old password must not use up the turns of those with the new.
        if !self.tried.debt((address, user, password), now).is_zero() {
            let found = check();
            if found.is_none() {
                self.remember((address, user, password), now);
                sleep(LATE_ANSWER).await;
            }
            return found.ok_or(Denial::Wrong);
        }
        let wait = self.debts.debt((address, user), now).saturating_sub(FORGIVEN - PAIR_COST);
        if wait > LONGEST_WAIT {
            sleep(LATE_ANSWER).await;
            return Err(Denial::TooMany);
        }
        // An attempt that waits pays first, which gives the next a later turn.
        let has_paid = !wait.is_zero();
        if has_paid {
            self.debts.change((address, user), now, |pace| pace.charge(PAIR_COST, now));
            sleep(wait).await;
        }
        let (found, now) = (check(), Instant::now());
        match (found.is_some(), has_paid) {
            (true, true) => self.debts.change((address, user), now, |pace| pace.refund(PAIR_COST, now)),
            (false, false) => self.debts.change((address, user), now, |pace| pace.charge(PAIR_COST, now)),
            _ => {}
        }
        if found.is_none() {
            self.remember((address, user, password), now);
            if self.debts.debt(address, now) > FORGIVEN {
                sleep(LATE_ANSWER).await;
            } else {
                self.debts.change(address, now, |pace| pace.charge(ADDRESS_COST, now));
            }
        }
        found.ok_or(Denial::Wrong)
    }

    fn remember(&self, attempt: impl Hash, now: Instant) {
        self.tried.change(attempt, now, |pace| pace.charge(REMEMBERED.saturating_sub(pace.debt(now)), now));
    }
}

impl Debts {
    fn debt(&self, key: impl Hash, now: Instant) -> Duration {
        let (key, debts) = (self.hasher.hash_one(key), self.rows.lock());
        let mut row = debts.get(key as usize % ROWS).into_iter().flatten();
        row.find(|(its, _)| *its == key).map_or(Duration::ZERO, |(_, pace)| pace.debt(now))
    }

    fn change(&self, key: impl Hash, now: Instant, change: impl FnOnce(&mut Pace)) {
        let (key, mut debts) = (self.hasher.hash_one(key), self.rows.lock());
        debts.resize_with(ROWS, Default::default);
        let row = debts[key as usize % ROWS].iter_mut();
        let slot = row.min_by_key(|(its, pace)| (*its != key, pace.debt(now))).expect("a row has slots");
        if slot.0 != key {
            *slot = (key, Pace::default());
        }
        change(&mut slot.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_names_takes_no_more_memory_and_does_not_clear_a_debt() {
        let (attempts, now) = (Debts::default(), Instant::now());
        attempts.change("guesser", now, |pace| pace.charge(FORGIVEN, now));
        (0..50_000).for_each(|name| attempts.change(name, now, |pace| pace.charge(PAIR_COST, now)));
        assert_eq!((attempts.debt("guesser", now), attempts.rows.lock().len()), (FORGIVEN, ROWS));
    }
}
