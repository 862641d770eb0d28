//! Short-lived queues, as request/reply clients make them.

use std::thread;

use anyhow::Result;
use leveret_amqp::Method;
use leveret_amqp::method::{QueueBind, QueueDeclare, QueueDelete};

use crate::connection::{Connection, unexpected};
use crate::progress::Progress;
use crate::{Load, Report, Target};

pub(crate) fn run(target: &Target, load: &Load) -> Result<Report> {
    let connections = (0..load.publishers).map(|index| target.connect(index.into()));
    let connections = connections.collect::<Result<Vec<_>>>()?;
    let progress = Progress::start();
    thread::scope(|scope| {
        for connection in connections {
            scope.spawn(|| progress.watch(churn(connection, load, &progress)));
        }
    });
    let report = Report {
        elapsed: load.duration,
        completed: progress.consumed(),
        checked: None,
        is_ordered: false,
        latency: None,
    };
    progress.verdict().map(|()| report)
}

fn churn(mut connection: Connection, load: &Load, progress: &Progress) -> Result<()> {
    loop {
        let name = match connection.call(QueueDeclare { exclusive: true, ..Default::default() })? {
            Method::QueueDeclareOk(answer) => answer.queue.to_vec(),
            other => return Err(unexpected(&other)),
        };
        let queue = name.as_slice();
        connection.call(QueueBind {
            queue,
            exchange: b"amq.direct",
            routing_key: queue,
            ..Default::default()
        })?;
        connection.call(QueueDelete { queue, ..Default::default() })?;
        if progress.is_over() || progress.start.elapsed() > load.duration {
            return connection.close();
        }
        progress.add_consumed(1);
    }
}
