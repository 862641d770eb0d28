use super::twins::{Dice, Twins, seeds};
use super::*;
use std::collections::{BTreeMap, VecDeque};

fn stream(retention: Retention) -> Settings {
    Settings { stream: Some(retention), ..Settings::default() }
}

fn read(rig: &mut Rig, number: u64, prefetch: u32, reading: Reading) -> Reply {
    let options = Subscription { prefetch, ..Subscription::default() };
    rig.apply(Command::Subscribe {
        consumer: consumer(number),
        options,
        first: 0,
        reading: Some(Box::new(reading)),
    })
}

fn from(from: StreamOffset) -> Reading {
    Reading { from, ..Reading::default() }
}

struct NaiveReader {
    reading: Reading,
    prefetch: usize,
    next: u64,
    numbered: u64,
    held: BTreeMap<u64, Delivery>,
}

/// Each message's number is its offset.
#[derive(Default)]
struct NaiveStream {
    keys: Vec<Option<u8>>,
    /// The first offset, arrival and size of each batch that is kept.
    batches: VecDeque<(u64, Timestamp, u64)>,
    readers: BTreeMap<u64, NaiveReader>,
}

impl NaiveStream {
    fn first(&self) -> u64 {
        self.batches.front().map_or(self.keys.len() as u64, |batch| batch.0)
    }

    fn seek(&self, to: StreamOffset) -> u64 {
        let end = self.keys.len() as u64;
        let batch = match to {
            StreamOffset::First => self.batches.front(),
            StreamOffset::Last => self.batches.back(),
            StreamOffset::Next => None,
            StreamOffset::Number(offset) => return offset.min(end),
            StreamOffset::Time(time) => self.batches.iter().find(|batch| batch.1 >= time),
        };
        batch.map_or(end, |batch| batch.0)
    }

    fn retain(&mut self, Retention { max_age, max_bytes }: Retention, now: Timestamp) {
        self.batches.retain(|batch| max_age.is_none_or(|age| now.since(batch.1) < age));
        while self.batches.len() > 1
            && max_bytes.is_some_and(|limit| self.batches.iter().map(|batch| batch.2).sum::<u64>() > limit)
        {
            self.batches.pop_front();
        }
    }

    fn serve(&mut self) -> Vec<Delivery> {
        let (first, mut deliveries) = (self.first(), Vec::new());
        for (&consumer, reader) in &mut self.readers {
            reader.next = reader.next.max(first);
            while reader.held.len() < reader.prefetch
                && let Some(key) = self.keys.get(reader.next as usize)
            {
                let Reading { filters, match_unfiltered, .. } = &reader.reading;
                if filters.is_empty()
                    || key.map_or(*match_unfiltered, |key| filters.contains(&key.to_string().into()))
                {
                    let (message, number) = (reader.next, reader.numbered);
                    let delivery = Delivery {
                        message,
                        consumer,
                        number,
                        attempts: 0,
                        redelivered: false,
                        offset: Some(message),
                    };
                    reader.held.insert(number, delivery);
                    reader.numbered += 1;
                    deliveries.push(delivery);
                }
                reader.next += 1;
            }
        }
        deliveries
    }
}

fn step(dice: &mut Dice, twins: &mut Twins, naive: &mut NaiveStream, fresh: u64) -> Vec<Delivery> {
    let (end, now) = (naive.keys.len() as u64, twins.calm.now);
    let number = dice.pick(&Vec::from_iter(naive.readers.keys().copied().chain([0])));
    let held = naive.readers.get(&number).into_iter().flat_map(|reader| reader.held.keys().copied());
    let start = dice.pick(&Vec::from_iter(held.chain([0])));
    match dice.below(16) {
        0..=4 => {
            let (count, varies) = (dice.pick(&[1, 3, 64]), dice.one_in(2));
            let draft = |number| Draft {
                key: dice.sometimes(2, 3).filter(|_| varies).map(|key| key as u8),
                ..plain(number)
            };
            let drafts: Vec<_> = (end..end + count).map(draft).collect();
            naive.keys.extend(drafts.iter().map(|draft| draft.key));
            naive.batches.push_back((end, now, batch_of(&drafts).bytes().len() as u64));
            assert_eq!(twins.both(|rig| rig.publish(&drafts)), Reply::Done);
        }
        5..=6 => {
            let (offset, time) = (dice.below(end + 10), Timestamp(now.0 + 10 - dice.below(200)));
            let from = dice.pick(&[
                StreamOffset::First,
                StreamOffset::Last,
                StreamOffset::Next,
                StreamOffset::Number(offset),
                StreamOffset::Time(time),
            ]);
            let filters = (0..dice.below(3)).map(|key| key.to_string().into()).collect();
            let (reading, prefetch) =
                (Reading { from, filters, match_unfiltered: dice.one_in(2) }, dice.pick(&[1, 5, 100]));
            twins.both(|rig| read(rig, fresh, prefetch, reading.clone()));
            let reader = NaiveReader {
                reading,
                prefetch: prefetch as usize,
                next: naive.seek(from),
                numbered: 0,
                held: BTreeMap::new(),
            };
            naive.readers.insert(fresh, reader);
        }
        7 => {
            naive.readers.remove(&number);
            twins.apply(Command::Detach { consumer: consumer(number), unsent: start });
        }
        8 => {
            twins.both(|rig| rig.queue.resume(consumer(number).node, &[(consumer(number), start + 1)]));
            let held =
                naive.readers.get(&number).into_iter().flat_map(|reader| reader.held.range(start + 1..));
            return held.map(|(_, delivery)| *delivery).collect();
        }
        _ => {
            let (numbers, verdict) = (
                start..start + dice.pick(&[1, 3, 1000]),
                dice.pick(&[Verdict::Ack, Verdict::Requeue, Verdict::Reject]),
            );
            naive
                .readers
                .get_mut(&number)
                .into_iter()
                .for_each(|reader| reader.held.retain(|held, _| !numbers.contains(held)));
            twins.both(|rig| rig.settle(number, numbers.clone(), verdict));
        }
    }
    naive.serve()
}

#[test]
fn a_stream_agrees_with_a_naive_model_whatever_is_cached_and_leaks_nothing() {
    for seed in seeds(20) {
        println!("seed {seed}");
        let mut dice = Dice::new(seed);
        let retention =
            Retention { max_age: Some(ms(dice.pick(&[100, 10_000]))), max_bytes: dice.sometimes(2, 20_000) };
        let (mut twins, mut naive) = (Twins::new(&stream(retention)), NaiveStream::default());
        for fresh in 1..200 {
            let now = twins.calm.now.after(ms(dice.below(2) * 10));
            twins.both(|rig| rig.now = now);
            twins.apply(Command::Tick);
            naive.retain(retention, now);
            let mut expected = step(&mut dice, &mut twins, &mut naive, fresh);
            naive.retain(retention, now);
            expected.sort_by_key(|delivery| consumer(delivery.consumer));
            assert_eq!(twins.both(Rig::deliveries), expected);
            let counts = twins.both(|rig| rig.queue.counts());
            assert_eq!(counts.ready, naive.keys.len() as u64 - naive.first());
            assert_eq!(
                counts.unacked,
                naive.readers.values().map(|reader| reader.held.len() as u64).sum::<u64>()
            );
            twins.shake(&mut dice);
        }
        assert!(
            twins
                .both(Rig::browse)
                .into_iter()
                .map(|(number, _)| number)
                .eq(naive.first()..naive.keys.len() as u64)
        );
        naive
            .readers
            .keys()
            .for_each(|number| drop(twins.apply(Command::Detach { consumer: consumer(*number), unsent: 0 })));
        twins.both(|rig| rig.wait(100_000));
        twins.assert_released();
    }
}

#[test]
fn seeking_by_number_or_time_reads_few_pages() {
    let mut rig = Rig::new(stream(Retention::default()));
    for number in 0..5000 {
        rig.now = Timestamp(1000 + number);
        rig.publish(&[plain(number)]);
    }
    for (number, to) in [(1, StreamOffset::Number(3333)), (2, StreamOffset::Time(Timestamp(4333)))] {
        rig.queue.trim_indexes(&mut rig.store, true);
        let before = rig.store.reads();
        read(&mut rig, number, 1, from(to));
        assert_eq!(rig.delivered(), [3333]);
        assert!(rig.store.reads() - before < 25, "{} reads", rig.store.reads() - before);
    }
}

#[test]
fn a_long_search_by_a_filter_goes_on_over_several_ticks() {
    let mut rig = Rig::new(stream(Retention::default()));
    (0..3000).for_each(|number| {
        drop(rig.publish(&[Draft { key: (number == 2999).then_some(7), ..plain(number) }]))
    });
    read(&mut rig, 1, 10, Reading { filters: vec!["7".into()], ..from(StreamOffset::First) });
    assert!(rig.delivered().is_empty());
    rig.wait(0);
    assert_eq!(rig.delivered(), [2999]);
}

#[test]
fn readers_at_the_end_share_the_batch_that_was_published() {
    let mut rig = Rig::new(stream(Retention::default()));
    (0..50).for_each(|number| drop(rig.subscribe(number, 100)));
    rig.publish(&drafts(0..10));
    assert_eq!((rig.delivered().len(), rig.store.reads(), rig.store.live()), (500, 0, 1));
}

#[test]
fn a_stream_refuses_to_give_up_messages() {
    let mut rig = Rig::new(stream(Retention::default()));
    for command in
        [Command::Purge, Command::Get { consumer: consumer(1), number: 0 }, Command::Remove(Vec::new())]
    {
        assert_eq!(rig.apply(command), Reply::Refused(Refusal::Stream));
    }
}

#[test]
fn a_stream_says_how_many_messages_a_shorter_retention_would_take() {
    let mut rig = Rig::new(stream(Retention::default()));
    (0..3).for_each(|_| drop(rig.publish(&drafts(0..10))));
    let tighter = stream(Retention { max_bytes: Some(1), max_age: None });
    assert_eq!(rig.apply(Command::WouldDiscard(Box::new(tighter))), Reply::Count(20));
}
