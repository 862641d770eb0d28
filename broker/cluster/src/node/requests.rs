//! Changes of the topology. Each is answered once every node that may route obeys it.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use leveret_catalog::{
    Asker, Cause, Command, ConnectionId, DeclareQueue, Deletion, ExclusiveCommand, Outcome, Plan, Queue,
    QueueKind,
};
use leveret_queue::{Condition, Counts, QueueId, Reply};
use tokio::time::timeout;

use super::Node;
use crate::Error;
use crate::machine::{Answer, Op};
use crate::registry::{RegistryOp, Ruling};

const PATIENCE: Duration = Duration::from_secs(15);
/// How long a deletion waits for a queue that has no leader.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

impl Node {
    /// Carries out any command but the deletion of a queue. The members and the default kind of a new
    /// queue are filled in here.
    pub async fn request(&self, asker: Asker<'_>, command: Command) -> Result<Outcome, Error> {
        in_time(async {
            self.routable().await;
            let plan = self.view().topology.plan(asker, self.complete(command))?;
            self.carry_out(plan).await
        })
        .await
    }

    /// Carries out the broker's own commands in order, in few round trips. A refusal stops none of
    /// the others, and the first is returned.
    pub async fn request_all(&self, commands: Vec<Command>) -> Result<(), Error> {
        in_time(self.routable().map(Ok)).await?;
        let view = self.view();
        let start = |command: Command| {
            // Each may depend on the one before, so only the log can judge it, and the log knows no exclusive queue.
            let command = self.complete(command);
            let result = match view.topology.plan(Asker::Broker, command.clone()) {
                Ok(Plan::Exclusive(command)) => self.command_exclusive(command),
                Err(refusal) if refusal.cause == Cause::Locked => Err(refusal),
                _ => return self.submit(RegistryOp::Catalog { command, origin: self.id }).left_future(),
            };
            ready(result.map_err(Error::from)).right_future()
        };
        let (rulings, mut verdict) = (Vec::from_iter(commands.into_iter().map(start)), Ok(()));
        for ruling in rulings {
            match in_time(ruling).await {
                Err(outage @ Error::Unavailable(_)) => return verdict.and(Err(outage)),
                result => verdict = verdict.and(result.map(drop)),
            }
        }
        let settled = in_time(self.settle().map(Ok)).await;
        verdict.and(settled)
    }

    pub async fn declare_exclusive_queue(
        &self,
        user: &str,
        connection: ConnectionId,
        declare: DeclareQueue,
    ) -> Result<Outcome, Error> {
        in_time(async {
            self.routable().await;
            let id = QueueId(self.draw() | 1 << 63);
            let plan = self.view().topology.plan_exclusive_queue(user, connection, &declare, id)?;
            self.carry_out(plan).await
        })
        .await
    }

    /// Returns the counts that the queue had, or `None` if there was no such queue.
    pub async fn delete_queue(
        &self,
        asker: Asker<'_>,
        deletion: Deletion<QueueId>,
        condition: Condition,
    ) -> Result<Option<Counts>, Error> {
        in_time(async {
            self.routable().await;
            let view = self.view();
            let plan = view.topology.plan(asker, Command::DeleteQueue(deletion.clone()))?;
            let queue = view
                .topology
                .queue(&deletion.vhost, &deletion.name)
                .filter(|_| !matches!(plan, Plan::Done(_)));
            let Some((queue, handle)) = queue.and_then(|queue| Some((queue, view.queue(queue.id)?))) else {
                self.settle().await;
                return Ok(None);
            };
            let counts =
                match timeout(CLOSE_PATIENCE, handle.ask(leveret_queue::Command::Close(condition))).await {
                    Ok(Reply::Counts(counts)) => counts,
                    Ok(Reply::Refused(refusal)) => return Err(Error::Queue(refusal)),
                    Ok(Reply::Gone) => Counts::default(),
                    _ if condition == Condition::default() => Counts::default(),
                    _ => {
                        return Err(Error::Unavailable(format!(
                            "{} cannot be reached to see whether it is in use",
                            queue.object()
                        )));
                    }
                };
            self.request(Asker::Broker, queue.deletion()).await.map(|_| Some(counts))
        })
        .await
    }

    /// Deletes the connection's exclusive queues.
    pub async fn connection_closed(&self, connection: ConnectionId) {
        if self.view().topology.exclusive_queues(connection).next().is_some() {
            // They are gone here at once. The wait is only for the peers.
            let _ = in_time(self.carry_out(Plan::Exclusive(ExclusiveCommand::ConnectionClosed(connection))))
                .await;
        }
    }

    pub(crate) async fn delete_closed_queue(self, queue: Arc<Queue>) {
        while let Err(Error::Unavailable(_)) = self.request(Asker::Broker, queue.deletion()).await {}
    }

    /// The command with what only the node knows. Whoever tries one on a copy of the catalog needs this too.
    pub fn complete(&self, mut command: Command) -> Command {
        command.members_mut().into_iter().for_each(|members| *members = vec![self.id]);
        if let Command::DeclareQueue(queue)
        | Command::ManageQueue(leveret_catalog::ManageQueue { queue, .. }) = &mut command
        {
            queue.default_kind = if self.dialer.is_some() { QueueKind::Quorum } else { QueueKind::Classic };
        }
        command
    }

    async fn carry_out(&self, plan: Plan) -> Result<Outcome, Error> {
        let outcome = self.execute(plan).await?;
        // Even if nothing was to be done, whoever did it may still be waiting for the other nodes.
        self.settle().await;
        Ok(outcome)
    }

    async fn execute(&self, plan: Plan) -> Result<Outcome, Error> {
        match plan {
            Plan::Done(outcome) => Ok(outcome),
            Plan::Exclusive(command) => Ok(self.command_exclusive(command)?),
            Plan::Log(command) => self.submit(RegistryOp::Catalog { command, origin: self.id }).await,
        }
    }

    /// Logs what the changes so far call for, and waits until all nodes obey.
    async fn settle(&self) {
        self.log_follow_ups().await;
        self.await_obedience().await;
    }

    pub(super) async fn log_follow_ups(&self) {
        // Whoever holds this may be logging the caller's own.
        let _turn = self.follow_ups.lock().await;
        while let Some(command) = self.next_follow_up() {
            if let Ok(plan) = self.view().topology.plan(Asker::Broker, command) {
                let _ = self.execute(plan).await;
            }
        }
    }

    fn next_follow_up(&self) -> Option<Command> {
        self.directory.lock().follow_ups.pop()
    }

    /// Hands the command over at once. The future ends when this node has applied it.
    pub(crate) fn submit(&self, op: RegistryOp) -> impl Future<Output = Result<Outcome, Error>> + use<> {
        let (node, answer) = (self.clone(), self.registry.submit(Op::Registry(Box::new(op)), None));
        async move {
            let Ok(Answer::Registry(ruling)) = answer.await else { return std::future::pending().await };
            let Ruling { result, revision } = *ruling;
            node.until(|| node.directory.lock().registry.revision >= revision).await;
            Ok(result?)
        }
    }
}

pub(crate) async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = || {
        Error::Unavailable(format!(
            "no majority of the cluster's nodes answered within {} s",
            PATIENCE.as_secs()
        ))
    };
    timeout(PATIENCE, request).await.unwrap_or_else(|_| Err(late()))
}
