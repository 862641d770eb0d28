use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use crate::consumer::Consumer;
use crate::inbox::Inbox;
use crate::ledger::{Account, reconcile};
use crate::progress::{POLL, Progress};
use crate::publisher::{Publisher, Templates};
use crate::topology::Topology;
use crate::{Latency, Load, Report, Target, churn};

/// Declares what the load needs, runs it once, and deletes what it declared.
pub fn run(target: &Target, load: &Load) -> Result<Report> {
    let trial = Trial::declare(target, load)?;
    let report = trial.run();
    let deleted = if load.churn { Ok(()) } else { trial.topology.delete(target) };
    report.and_then(|report| deleted.context("cannot delete the run's queues").map(|()| report))
}

/// A load whose queues exist. Each run, or each fill and drain, leaves them empty.
pub struct Trial {
    target: Target,
    topology: Topology,
}

/// How many messages each publisher sent.
#[derive(Debug, Default)]
pub struct Published(Vec<u64>);

impl Trial {
    pub fn declare(target: &Target, load: &Load) -> Result<Self> {
        load.validate()?;
        let topology = Topology::new(load);
        if !load.churn {
            // The reason for the refusal matters more than a failure to tidy up after it.
            topology.declare(target).inspect_err(|_| drop(topology.delete(target)))?;
        }
        Ok(Self { target: target.clone(), topology })
    }

    /// The same queues, reached through other nodes.
    pub fn through(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Publishes and consumes at once, then drains the queues and checks what arrived.
    pub fn run(&self) -> Result<Report> {
        if self.topology.load.churn {
            return churn::run(&self.target, &self.topology.load);
        }
        let consumers = self.consumers()?;
        let outcome = self.drive(self.publishers()?, consumers, 0)?;
        self.check(&outcome.published, outcome.inboxes, outcome.report)
    }

    /// Publishes with no consumer.
    pub fn fill(&self) -> Result<Published> {
        Ok(self.drive(self.publishers()?, Vec::new(), 0)?.published)
    }

    /// Consumes and checks what [`fill`](Self::fill) published.
    pub fn drain(&self, published: &Published) -> Result<Report> {
        let backlog = published.0.iter().sum::<u64>() * self.topology.load.copies();
        let outcome = self.drive(Vec::new(), self.consumers()?, backlog)?;
        self.check(published, outcome.inboxes, outcome.report)
    }

    pub fn queue_name(&self, queue: u32) -> String {
        self.topology.queue_name(queue)
    }

    /// The messages that the broker says are ready.
    pub fn depth(&self) -> Result<u64> {
        self.topology.depth(&self.target)
    }

    fn publishers(&self) -> Result<Vec<Publisher<'_>>> {
        let load = &self.topology.load;
        (0..load.publishers).map(|id| Publisher::new(self.target.connect(id.into())?, load, id)).collect()
    }

    fn consumers(&self) -> Result<Vec<Consumer>> {
        (0..self.topology.load.consumers)
            .map(|id| Consumer::subscribe(self.target.connect(id.into())?, &self.topology, id))
            .collect()
    }

    fn drive(&self, publishers: Vec<Publisher>, consumers: Vec<Consumer>, backlog: u64) -> Result<Outcome> {
        let frame_max = publishers.iter().map(|publisher| publisher.connection.frame_max).min();
        let templates = &Templates::new(&self.topology, frame_max.unwrap_or(u32::MAX))?;
        let (has_consumers, patience) = (!consumers.is_empty(), self.target.patience);
        let progress = Progress::start();
        progress.add_due(backlog);
        let outcome = thread::scope(|scope| {
            let progress = &progress;
            let consume = |one: Consumer| scope.spawn(move || progress.watch(one.run(progress, patience)));
            let consumers: Vec<_> = consumers.into_iter().map(consume).collect();
            let publishers: Vec<_> = publishers
                .into_iter()
                .map(|one| scope.spawn(move || progress.watch(one.run(templates, progress, has_consumers))))
                .collect();
            let is_publishing = || publishers.iter().any(|thread| !thread.is_finished());
            let report = self.supervise(progress, is_publishing, has_consumers);
            progress.end();
            Outcome { published: Published(join(publishers)), inboxes: join(consumers), report }
        });
        progress.verdict().map(|()| outcome)
    }

    /// Waits for the end of the run, and takes the count when its time is up.
    fn supervise(
        &self,
        progress: &Progress,
        is_publishing: impl Fn() -> bool,
        has_consumers: bool,
    ) -> Report {
        let load = &self.topology.load;
        let measure = || (progress.start.elapsed(), progress.consumed());
        let mut deadline = (load.messages.is_none() && is_publishing()).then_some(load.duration);
        let (mut measured, mut last_change) = (None, (Instant::now(), 0));
        while !progress.is_over() {
            let (elapsed, consumed) = measure();
            if deadline.take_if(|deadline| elapsed >= *deadline).is_some() {
                measured = Some((elapsed, consumed));
            }
            // In this order, since a publisher adds to the backlog before it finishes.
            let (is_publishing, is_waiting) = (is_publishing(), has_consumers && progress.backlog() > 0);
            if !is_publishing && !is_waiting {
                break;
            } else if !is_waiting || consumed != last_change.1 {
                last_change = (Instant::now(), consumed);
            } else if last_change.0.elapsed() > self.target.patience + load.longest_delay() {
                let (missing, patience) = (progress.backlog(), self.target.patience);
                progress.watch::<()>(Err(anyhow!("lost: {missing} messages did not arrive in {patience:?}")));
            }
            thread::sleep(deadline.map_or(Duration::MAX, |deadline| deadline - elapsed).min(POLL));
        }
        let (elapsed, completed) = measured.unwrap_or_else(measure);
        Report {
            elapsed,
            completed,
            checked: Some(progress.consumed()),
            is_ordered: load.lanes() > 0 && load.is_stamped(),
            latency: None,
        }
    }

    fn check(&self, published: &Published, inboxes: Vec<Inbox>, report: Report) -> Result<Report> {
        let (mut accounts, mut histograms) = (Vec::<Account>::new(), Vec::new());
        for inbox in inboxes {
            accounts.extend(inbox.accounts);
            histograms.extend(inbox.latency_nanos);
        }
        let load = &self.topology.load;
        if load.is_stamped() {
            reconcile(load, &published.0, &accounts)?;
        }
        let (due, count) = (published.0.iter().sum::<u64>() * load.copies(), report.checked.unwrap_or(0));
        ensure!(count == due, "duplicated: {count} messages arrived for {due}");
        let latency = histograms.into_iter().reduce(|all, one| all + one);
        Ok(Report { latency: latency.as_ref().map(Latency::of), ..report })
    }
}

struct Outcome {
    published: Published,
    inboxes: Vec<Inbox>,
    report: Report,
}

fn join<T>(threads: Vec<ScopedJoinHandle<Option<T>>>) -> Vec<T> {
    threads.into_iter().filter_map(|thread| thread.join().expect("a client thread panicked")).collect()
}
