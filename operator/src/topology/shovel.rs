//! A shovel reaches any vhost and any host, so only the Cluster's own namespace may have one.
//! The watch does not tell of shovels, and their counts always change, so each is looked at now and then.

use k8s_openapi::api::core::v1::Secret;
use leveret_api::{Client, Error, Method, RefusalKind};
use leveret_crds::{Progress, Shovel, ShovelEnd, ShovelSpec, ShovelStatus};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::object::{Object, reconciled_as_object};
use crate::change::{Change, Placed};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::link::CALL_TIMEOUT;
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
        let body = Some(json!({"value": value}).to_string().into_bytes());
        let stored = broker.call(Method::PUT, &parameter(self), &[], body, CALL_TIMEOUT).await;
        stored.map_err(|error| Verdict::from(error).again_in(child::LOOK_AGAIN_AFTER))?;
        let path = ["shovels", "vhost", self.vhost(), self.broker_name()];
        let row = broker.call(Method::GET, &path, &[], None, CALL_TIMEOUT).await;
        let row = row.map_err(|error| Verdict::from(error).retry())?;
        Ok(report(&row, self.status_or_default()))
    }

    async fn delete(&self, _if_unused: bool, broker: &Client) -> Result<(), Error> {
        // Anyone may give a resource the finalizer, so this refusal is needed here too.
        if self.is_tenant() {
            return Ok(());
        }
        match broker.call(Method::DELETE, &parameter(self), &[], None, CALL_TIMEOUT).await {
            Err(Error::Refused(refusal)) if refusal.error == RefusalKind::NotFound => Ok(()),
            deleted => deleted.map(drop),
        }
    }
}

fn parameter(shovel: &Shovel) -> [&str; 4] {
    ["parameters", "shovel", shovel.vhost(), shovel.broker_name()]
}

fn report(row: &Value, status: &mut ShovelStatus) -> Verdict {
    [status.state, status.node] = ["state", "node"].map(|key| row[key].as_str().map(str::to_owned));
    [status.forwarded, status.pending, status.refused] =
        ["forwarded", "pending", "refused"].map(|key| row[key].as_i64());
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
    let (name, key) = (&from.secret_name, &from.key);
    let secret = context.api::<Secret>(shovel).get_opt(name).await?;
    let missing =
        || Verdict::waiting("UriNotFound", format!("there is no Secret {name} with the key {key:?}"));
    let text = credentials::text(secret.as_ref(), key).and_then(|text| text.ok_or_else(missing));
    let placed = |uri: String| end.vhost.as_deref().map_or(uri.clone(), |vhost| in_vhost(&uri, vhost));
    Ok(split(&text.map_err(Verdict::retry)?).map(placed).collect())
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
    use crate::verdict::State;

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
        let verdict = report(&json!({"state": "blocked", "reason": "it is full", "pending": 3}), &mut status);
        assert_eq!(
            (verdict.state, &*verdict.message, status.pending),
            (State::Stalled, "it is full", Some(3))
        );
    }
}
