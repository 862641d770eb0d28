//! Random commands under random settings, against the naive model and a disturbed twin.

use super::naive::{Holder, Naive};
use super::twins::{Dice, Twins, seeds};
use super::*;

fn any_settings(dice: &mut Dice, single_active_consumer: bool) -> Settings {
    let (failed, returned) = (dice.one_in(2), dice.one_in(2));
    Settings {
        message_ttl: dice.sometimes(4, 200).map(ms),
        max_length: dice.sometimes(4, 100),
        max_length_bytes: dice.sometimes(6, 2000),
        overflow: dice.pick(&[Overflow::DropHead, Overflow::RejectPublish, Overflow::RejectPublishDlx]),
        dead_letter: dead_lettering().dead_letter.filter(|_| !dice.one_in(3)),
        max_priority: dice.sometimes(3, 4).unwrap_or(0) as u8,
        delivery_limit: dice.sometimes(3, 3).map(|limit| limit as u32),
        single_active_consumer,
        retry: dice.sometimes(3, 30).map(|min| Retry {
            failed,
            returned,
            min: ms(min + 1),
            max: ms(50),
            backoff: Backoff::Linear,
        }),
        deduplication: dice
            .sometimes(3, 300)
            .map(|window| Deduplication { window: ms(window + 1), max_ids: 150 }),
        ordering_header: dice.one_in(3).then(|| "key".into()),
        ..Settings::default()
    }
}

struct Trial {
    dice: Dice,
    twins: Twins,
    naive: Naive,
    /// Numbers messages, consumers, gets and revisions alike.
    counter: u64,
}

impl Trial {
    fn count(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn publish(&mut self) {
        let (count, transient, timed) =
            (self.dice.pick(&[1, 2, 7, 64]), self.dice.one_in(3), self.dice.one_in(3));
        let draft = |_| Draft {
            number: self.count(),
            padding: self.dice.below(20) as usize,
            transient: transient || self.dice.one_in(8),
            priority: self.dice.below(5) as u8,
            ttl: self.dice.sometimes(2, 300).filter(|_| timed),
            id: self.dice.sometimes(2, 250).map(|id| id as u8),
            key: (!self.dice.one_in(8)).then(|| self.dice.below(6) as u8),
            delay: None,
        };
        let drafts: Vec<_> = (0..count).map(draft).collect();
        assert_eq!(self.twins.both(|rig| rig.publish(&drafts)), self.naive.publish(&drafts));
    }

    fn subscribe(&mut self) {
        let (number, dice) = (self.count(), &mut self.dice);
        let prefetch = dice.pick(&[0, 1, 1, 3, 10, 100]);
        let options = Subscription {
            prefetch,
            priority: dice.below(2) as i32,
            exclusive: dice.one_in(10),
            paused: dice.one_in(8),
        };
        let mut others = self.naive.holders.values().filter_map(|holder| holder.options);
        let is_refused = others.any(|other| other.exclusive || options.exclusive);
        let expected = if is_refused { Reply::Refused(Refusal::ExclusiveUse) } else { Reply::Done };
        assert_eq!(self.twins.both(|rig| rig.subscribe_with(number, options)), expected);
        self.naive
            .holders
            .extend((!is_refused).then(|| (number, Holder { options: Some(options), ..Holder::default() })));
    }

    /// Returns the delivery that it expects.
    fn get(&mut self) -> Option<(u64, u64)> {
        let number = self.count();
        let reply = self.twins.apply(Command::Get { consumer: consumer(number), number: 5 });
        let item = self.naive.get();
        self.naive
            .holders
            .extend(item.map(|item| (number, Holder { options: None, held: [(5, item)].into() })));
        assert_eq!(reply, item.map_or(Reply::Empty, |_| Reply::Counts(self.naive.counts())));
        item.map(|item| (number, item.draft.number))
    }

    fn act_on_consumer(&mut self) {
        let (dice, naive) = (&mut self.dice, &mut self.naive);
        let number = dice.pick(&Vec::from_iter(naive.holders.keys().copied().chain([0])));
        let mut unknown = Holder::default();
        let (holder, consumer) = (naive.holders.get_mut(&number).unwrap_or(&mut unknown), consumer(number));
        let start = dice.pick(&Vec::from_iter(holder.held.keys().copied().chain([0])));
        let command = match dice.below(16) {
            0 => {
                holder.options = None;
                Command::Cancel(consumer)
            }
            1 | 2 => {
                naive.detach(number, start);
                Command::Detach { consumer, unsent: start }
            }
            3 => {
                let (prefetch, paused) = (dice.below(5) as u32, dice.one_in(3));
                holder.options = holder.options.map(|options| Subscription { prefetch, paused, ..options });
                Command::Adjust { consumer, prefetch, paused }
            }
            4 => {
                let suspected = dice.one_in(2);
                if suspected {
                    naive.suspected.insert(number % 2)
                } else {
                    naive.suspected.remove(&(number % 2))
                };
                Command::Suspect { node: consumer.node, suspected }
            }
            5 => {
                let earlier =
                    naive.holders.keys().copied().filter(|other| *other < number && other % 2 == number % 2);
                Vec::from_iter(earlier).into_iter().for_each(|other| naive.detach(other, u64::MAX));
                naive.suspected.remove(&(number % 2));
                Command::Evict(consumer)
            }
            6 => Command::Credit { consumer, amount: CREDIT_WINDOW },
            _ => {
                let numbers = start..start + dice.pick(&[1, 2, 10, 1000]);
                let verdict = dice.pick(&[
                    Verdict::Ack,
                    Verdict::Ack,
                    Verdict::Reject,
                    Verdict::Requeue,
                    Verdict::Fail,
                    Verdict::Unsent,
                ]);
                naive.settle(number, numbers.clone(), verdict);
                Command::Settle { consumer, numbers, verdict }
            }
        };
        assert_eq!(self.twins.apply(command), Reply::Done);
    }

    fn choose_messages(&mut self) {
        let mut chosen = self.twins.both(Rig::browse);
        let listed = chosen.iter().map(|(number, _)| *number);
        assert!(
            listed.take(self.naive.ready.len()).eq(self.naive.ready.iter().map(|item| item.draft.number))
        );
        assert_eq!(chosen.len(), self.naive.ready.len() + self.naive.delayed.len());
        chosen.retain(|_| self.dice.one_in(6));
        let (redrive, tickets) =
            (self.dice.one_in(2), chosen.iter().chain(&chosen).map(|(_, ticket)| *ticket).collect());
        let reply =
            self.twins.apply(if redrive { Command::Redrive(tickets) } else { Command::Remove(tickets) });
        assert_eq!(reply, Reply::Count(chosen.len() as u64));
        for (number, _) in chosen {
            let item = self.naive.take(number);
            self.naive.dead.extend(redrive.then_some((item, Reason::Redriven)));
        }
    }

    fn forward(&mut self, count: usize) {
        let letters = self.twins.calm.letters();
        let sent = &letters[..count.min(letters.len())];
        self.twins.apply(Command::Forwarded { below: sent.last().map_or(0, |letter| letter.number + 1) });
        let sent = Vec::from_iter(sent.iter().map(|letter| number_of(letter.message())));
        self.naive.dead.retain(|(item, _)| !sent.contains(&item.draft.number));
    }

    fn purge(&mut self) {
        assert_eq!(self.twins.apply(Command::Purge), Reply::Counts(self.naive.counts()));
        (self.naive.ready, self.naive.delayed) = Default::default();
    }

    fn restart(&mut self) {
        self.twins.both(|rig| rig.restart(false));
        self.naive.restart();
    }

    fn wait(&mut self, milliseconds: u64) {
        self.naive.now += milliseconds;
        let (now, before) = (Timestamp(self.naive.now), self.naive.counts());
        let due = self.twins.both(|rig| rig.queue.due());
        self.twins.both(|rig| rig.now = now);
        self.twins.apply(Command::Tick);
        self.naive.pass_time();
        // Delays are released in steps of ten milliseconds.
        assert!(
            self.naive.counts() == before || due.is_some_and(|due| due < now.after(ms(10))),
            "the tick for {now:?} was asked for at {due:?}"
        );
    }

    fn step(&mut self) {
        let (mut got, choice) = (None, self.dice.below(41));
        if choice < 5 {
            self.wait(choice * choice * 4);
            return self.compare(None);
        }
        // The model acts on consumers' commands as the queue does: after what was due by now.
        self.wait(0);
        self.compare(None);
        match choice {
            5..=13 => self.publish(),
            14..=16 => self.subscribe(),
            17..=18 => got = self.get(),
            19..=34 => self.act_on_consumer(),
            35 => self.choose_messages(),
            36..=37 => self.forward(choice as usize % 2 * 200 + 3),
            38 if self.dice.one_in(3) => self.purge(),
            39 => self.restart(),
            _ => {
                self.naive.settings =
                    any_settings(&mut self.dice, self.naive.settings.single_active_consumer);
                let (revision, settings) = (self.count(), Box::new(self.naive.settings.clone()));
                self.twins.apply(Command::Configure { revision, settings });
            }
        }
        self.compare(got);
        self.twins.shake(&mut self.dice);
    }

    fn compare(&mut self, got: Option<(u64, u64)>) {
        let naive = &mut self.naive;
        naive.serve();
        let mut deliveries = self.twins.both(Rig::deliveries);
        let gotten = deliveries.extract_if(.., |delivery| got == Some((delivery.consumer, delivery.message)));
        assert_eq!(gotten.count(), got.iter().len());
        let mut served = Vec::new();
        for Delivery { message, consumer, number, attempts, redelivered, .. } in deliveries {
            let item = naive
                .outgoing
                .extract_if(.., |item| item.draft.number == message)
                .next()
                .expect("it may go out");
            assert_eq!((attempts, redelivered), (item.attempts, item.attempts > 0));
            assert!(naive.room(consumer) > 0);
            let holder = naive.holders.get_mut(&consumer).unwrap();
            assert!(holder.held.insert(number, item).is_none());
            served.push(holder.options.unwrap().priority);
        }
        assert!(naive.outgoing.is_empty(), "{:?} were not delivered", naive.outgoing);
        for (number, holder) in &naive.holders {
            assert!(
                naive.room(*number) == 0
                    || served.iter().all(|served| *served >= holder.options.unwrap().priority)
            );
        }
        assert_eq!(self.twins.both(|rig| rig.queue.counts()), naive.counts());
        let (mut dead, mut expected) = (self.twins.both(Rig::dead), naive.dead.clone());
        dead.sort_by_key(|(number, _)| *number);
        expected.sort_by_key(|(item, _)| item.draft.number);
        assert!(dead.into_iter().eq(expected.iter().map(|(item, reason)| (item.draft.number, *reason))));
    }
}

#[test]
fn a_queue_agrees_with_a_naive_model_whatever_is_cached_and_leaks_nothing() {
    for seed in seeds(40) {
        println!("seed {seed}");
        let mut dice = Dice::new(seed);
        let mut naive = Naive::default();
        (naive.settings, naive.now) = (any_settings(&mut dice, seed % 4 == 0), 1000);
        let mut trial = Trial { dice, twins: Twins::new(&naive.settings), naive, counter: 0 };
        (0..150).for_each(|_| trial.step());
        trial.restart();
        trial.compare(None);
        trial.wait(100_000);
        trial.compare(None);
        trial.purge();
        trial.forward(usize::MAX);
        trial.twins.assert_released();
    }
}
