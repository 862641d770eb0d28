use leveret_api::Arguments;
use leveret_catalog::Refusal;
use serde_json::json;

use super::model::{Model, Models};
use super::plan::{Plan, Subject};
use super::source::{Entry, Origin, Policy};

impl Policy {
    pub fn scope(&self) -> &str {
        self.apply_to.as_deref().unwrap_or(if self.is_operator { "queues" } else { "all" })
    }
}

pub fn convert(policies: Vec<Entry<Policy>>, models: &mut Models, plan: &mut Plan) {
    for entry in &policies {
        let Entry { vhost, item: policy, rest, .. } = entry;
        let subject =
            Subject::new(if policy.is_operator { "operator policy" } else { "policy" }, vhost, &policy.name);
        if !plan.begin(&subject, rest) {
            continue;
        }
        if let Err(refusal) = add(entry, &subject, outranks_another(entry, &policies), models, plan) {
            plan.leave_out(&subject, refusal.text);
        }
    }
}

fn add(
    entry: &Entry<Policy>,
    subject: &Subject,
    outranks: bool,
    models: &mut Models,
    plan: &mut Plan,
) -> Result<(), Refusal> {
    let Entry { origin, vhost, item: policy, .. } = entry;
    models.before.put_policy(vhost, policy, &without_effect())?;
    let mut definition = Arguments::new();
    for (key, value) in policy.definition.iter().filter(|(key, _)| !key.starts_with("ha-")) {
        let alone = Arguments::from_iter([(key.clone(), value.clone())]);
        match Model::default().put_policy(vhost, policy, &alone) {
            Ok(()) => definition.extend(alone),
            Err(_) => plan.note(subject, format!("{key} is not carried over")),
        }
    }
    if policy.definition.contains_key("ha-mode") {
        models.mirroring.push((vhost.clone(), policy.name.clone()));
        plan.note(subject, "the durable queues that it mirrors become quorum queues");
    }
    if definition.is_empty() {
        if !outranks {
            return Ok(());
        }
        definition = without_effect();
        plan.note(
            subject,
            "kept with a setting that does nothing, so that no lower policy takes over its objects",
        );
    }
    models.after.put_policy(vhost, policy, &definition)?;
    let spec = json!({
        "pattern": policy.pattern,
        "applyTo": policy.scope(),
        "priority": (policy.priority != 0).then_some(policy.priority),
        "definition": definition,
        "operatorPolicy": policy.is_operator.then_some(true),
    });
    // Only the Cluster's own namespace may hold an operator policy.
    let origin =
        Origin { namespace: origin.namespace.clone().filter(|_| !policy.is_operator), ..origin.clone() };
    plan.add_named("Policy", &origin, subject, spec);
    Ok(())
}

fn outranks_another(Entry { vhost, item: policy, .. }: &Entry<Policy>, all: &[Entry<Policy>]) -> bool {
    let mut rivals = all.iter().filter(|other| other.vhost == *vhost).map(|other| &other.item);
    rivals.any(|other| {
        other.is_operator == policy.is_operator
            && other.name != policy.name
            && other.priority <= policy.priority
    })
}

/// A policy must set something.
fn without_effect() -> Arguments {
    Arguments::from_iter([("queue-version".to_owned(), json!(2))])
}
