//! A shovel reaches any vhost and any host, so only the Cluster's own namespace may have one.
//! The watch does not tell of shovels, and their counts always change, so each is looked at now and then.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use leveret_api::{Client, Error};
use leveret_crds::{Progress, Shovel, ShovelEnd, ShovelSpec, ShovelStatus};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::counts;
use super::object::{Object, reconciled_as_object};
use crate::change::{Change, Placed};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};
use crate::{child, credentials, tenancy};

impl Reconciler for Shovel {
    reconciled_as_object!(shovels);

    fn progress(status: &mut ShovelStatus) -> &mut Progress {
        &mut status.progress
    }

    fn interests(&self) -> Vec<Change> {
        vec![self.topic()]
    }

    fn vhosts(&self) -> Vec<&str> {
        vec![self.vhost()]
    }
}

impl Object for Shovel {
    type Request = (ShovelEnd, ShovelEnd, Option<i32>);

    fn given_name(&self) -> Option<&str> {
        self.spec.name.as_deref()
    }

    fn topic(&self) -> Change {
        Change::Shovel(self.key())
    }

    fn is_rival(&self, other: &Self) -> bool {
        !other.is_tenant()
    }

    fn build(&self) -> Step<Self::Request> {
        tenancy::reserve(self, true, "have a Shovel")?;
        let ShovelSpec { source, destination, prefetch, .. } = self.spec.clone();
        Ok((source, destination, prefetch))
    }

    async fn put(&mut self, request: Self::Request, broker: &Client, context: &Context) -> Step<Verdict> {
        let (source, destination, prefetch) = request;
        let mut value = json!({"src-prefetch-count": prefetch});
        for (side, end) in [("src", source), ("dest", destination)] {
            value[format!("{side}-uri")] = uris(self, &end, context).await?.into();
            // A queue that the shovel declared could be of another type than its Queue resource wants.
            value[format!("{side}-predeclared")] = true.into();
            for (key, name) in
                [("queue", end.queue), ("exchange", end.exchange), ("exchange-key", end.routing_key)]
            {
                value[format!("{side}-{key}")] = name.into();
            }
        }
        value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
        let failed = |error| Verdict::from(error).again_in(child::LOOK_AGAIN_AFTER);
        store(&parameter(self), value, broker).await.map_err(failed)?;
        let row: Result<Value, _> = broker.get(&["shovels", "vhost", self.vhost(), self.broker_name()]).await;
        let row = row.map_err(|error| Verdict::from(error).retry())?;
        Ok(report(&row, self.status_or_default(), Timestamp::now()))
    }

    async fn delete(&self, _if_unused: bool, broker: &Client) -> Result<(), Error> {
        // Anyone may give a resource the finalizer, so this refusal is needed here too.
        if self.is_tenant() {
            return Ok(());
        }
        broker.delete(&parameter(self), &[]).await
    }
}

fn parameter(shovel: &Shovel) -> [&str; 4] {
    ["parameters", "shovel", shovel.vhost(), shovel.broker_name()]
}

/// The broker logs every put of a parameter, so one that would change nothing is not sent.
async fn store(path: &[&str], value: Value, broker: &Client) -> Result<(), Error> {
    if broker.find::<Value>(path).await?.is_some_and(|stored| stored["value"] == value) {
        return Ok(());
    }
    broker.put(path, &json!({"value": value})).await
}

fn report(row: &Value, status: &mut ShovelStatus, now: Timestamp) -> Verdict {
    let [state, node] = ["state", "node"].map(|key| row[key].as_str().map(str::to_owned));
    let counts = ["forwarded", "pending", "refused"].map(|key| row[key].as_i64());
    // Each write of the status brings a pass, which under traffic would find new counts at once.
    let is_due = counts != [status.forwarded, status.pending, status.refused]
        && !status.counted_at.as_ref().is_some_and(|since| counts::is_recent(since, now));
    if is_due || (&state, &node) != (&status.state, &status.node) {
        [status.forwarded, status.pending, status.refused] = counts;
        (status.state, status.node, status.counted_at) = (state, node, Some(Time(now)));
    }
    let reason = row["reason"].as_str().unwrap_or_default();
    let verdict = match status.state.as_deref() {
        Some("running") => Verdict::ready("Running", "it is connected to both ends"),
        Some("blocked") => Verdict::stalled("Blocked", reason),
        Some("reconnecting") => Verdict::waiting("Reconnecting", reason).retry(),
        _ => Verdict::waiting("Starting", "it is not yet connected to both ends").retry(),
    };
    verdict.again_in(child::LOOK_AGAIN_AFTER)
}

async fn uris(shovel: &Shovel, end: &ShovelEnd, context: &Context) -> Step<Vec<String>> {
    let Some(from) = &end.uri_from else {
        return Ok(vec![in_vhost("amqp://", end.vhost.as_deref().unwrap_or(shovel.vhost()))]);
    };
    let (text, _) =
        credentials::supplied(context.api(shovel), &from.secret_name, &from.key, "UriNotFound").await?;
    let placed = |uri: String| end.vhost.as_deref().map_or(uri.clone(), |vhost| in_vhost(&uri, vhost));
    Ok(split(&text).map(placed).collect())
}

/// A password may hold a comma.
fn split(list: &str) -> impl Iterator<Item = String> {
    let starts = ["amqp://", "amqps://"];
    let is_start = move |rest: &str| starts.iter().any(|start| rest.trim_start().starts_with(start));
    let mut uris = Vec::<String>::new();
    for piece in list.split(',') {
        match uris.last_mut().filter(|_| !is_start(piece)) {
            Some(last) => last.extend([",", piece]),
            None => uris.push(piece.to_owned()),
        }
    }
    uris.into_iter().map(|uri| uri.trim().to_owned())
}

/// One that is not valid stays as it is, for the broker to refuse.
fn in_vhost(uri: &str, vhost: &str) -> String {
    let Some((scheme, rest)) = uri.split_once("://") else { return uri.to_owned() };
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    if tail.contains('@') {
        return uri.to_owned();
    }
    let query = tail.find('?').map_or("", |start| &tail[start..]);
    format!("{scheme}://{authority}/{}{query}", utf8_percent_encode(vhost, NON_ALPHANUMERIC))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::FakeBroker;
    use crate::verdict::State;

    #[tokio::test]
    async fn a_shovel_is_put_only_if_the_broker_has_it_otherwise() {
        let broker =
            FakeBroker::holding(json!({"/api/same": {"value": {"a": 1}}, "/api/other": {"value": {"a": 2}}}))
                .await;
        for name in ["same", "other", "absent"] {
            store(&[name], json!({"a": 1}), &broker.client).await.unwrap();
        }
        assert_eq!(broker.writes(), ["PUT /api/other", "PUT /api/absent"]);
    }

    #[test]
    fn counts_change_the_status_at_most_every_fifteen_seconds_unless_the_state_changes_too() {
        let mut status = ShovelStatus::default();
        let mut after = |second, state: &str, forwarded: i64| {
            let now = Timestamp::from_second(second).unwrap();
            report(&json!({"state": state, "forwarded": forwarded}), &mut status, now);
            (status.forwarded.unwrap(), status.counted_at.as_ref().unwrap().0.as_second())
        };
        assert_eq!(after(0, "running", 1), (1, 0));
        assert_eq!(after(14, "running", 2), (1, 0));
        assert_eq!(after(15, "running", 3), (3, 15));
        assert_eq!(after(16, "blocked", 4), (4, 16));
        assert_eq!(after(600, "blocked", 4), (4, 16));
    }

    #[test]
    fn each_uri_of_a_list_gets_the_vhost_and_keeps_the_rest() {
        let placed: Vec<_> = split("amqp://u:a,b@one, amqps://two/old?heartbeat=5\n")
            .map(|uri| in_vhost(&uri, "eu/west"))
            .collect();
        assert_eq!(placed, ["amqp://u:a,b@one/eu%2Fwest", "amqps://two/eu%2Fwest?heartbeat=5"]);
    }

    #[test]
    fn a_blocked_shovel_stalls_with_the_brokers_reason() {
        let mut status = ShovelStatus::default();
        let verdict = report(
            &json!({"state": "blocked", "reason": "it is full", "pending": 3}),
            &mut status,
            Timestamp::now(),
        );
        assert_eq!(
            (verdict.state, &*verdict.message, status.pending),
            (State::Stalled, "it is full", Some(3))
        );
    }
}
