//! What queues and exchanges share: the broker knows their owner, and tells it where clients differ.

use kube::runtime::events::EventType;
use leveret_api::{Applied, Claim, Difference, Outcome};

use super::object::Object;
use crate::change::full_name;
use crate::context::Context;
use crate::report;
use crate::verdict::{State, Verdict};

pub fn claim(resource: &impl Object) -> Claim {
    Claim { owner: full_name(resource), ..unowned(resource) }
}

/// The claim in a request that is compared with a rival's.
pub fn unowned(resource: &impl Object) -> Claim {
    Claim {
        vhost: resource.vhost().to_owned(),
        name: resource.broker_name().to_owned(),
        owner: String::new(),
    }
}

/// Reports what a put did. Returns the verdict, and the differences for the status.
pub async fn report(resource: &impl Object, applied: &Applied, context: &Context) -> (Verdict, Vec<String>) {
    let done = match applied.outcome {
        Outcome::Created if report::state(resource) == State::Ready => Some("Restored"),
        Outcome::Adopted => Some("Adopted"),
        Outcome::Updated => Some("Updated"),
        Outcome::Created | Outcome::Unchanged => None,
    };
    if let Some(done) = done {
        let note = format!("{} {}", done.to_lowercase(), resource.describe());
        report::event(resource, EventType::Normal, done, &note, context).await;
    }
    let differences: Vec<_> = applied.differences.iter().map(describe).collect();
    let verdict = if differences.is_empty() {
        resource.applied()
    } else {
        Verdict::ready(
            "ClientDiffers",
            format!("this resource overrules a client: {}", differences.join("; ")),
        )
    };
    (verdict, differences)
}

fn describe(Difference { setting, managed, declared }: &Difference) -> String {
    let declared = if declared.is_null() { "none".to_owned() } else { declared.to_string() };
    format!("{setting} is {managed}, and the client declares {declared}")
}
