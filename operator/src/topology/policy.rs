use std::time::Duration;

use leveret_api::{Client, Error, Method, RefusalKind};
use leveret_crds::{Policy, Progress};
use serde_json::{Value, json};

use super::discard;
use super::object::{Object, reconciled_as_object};
use crate::change::{Change, Placed};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::tenancy;
use crate::verdict::{Step, Verdict};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

impl Reconciler for Policy {
    reconciled_as_object!(policies);

    fn progress(status: &mut Progress) -> &mut Progress {
        status
    }

    fn interests(&self) -> Vec<Change> {
        vec![self.topic()]
    }

    fn vhosts(&self) -> Vec<&str> {
        vec![self.vhost()]
    }
}

impl Object for Policy {
    type Request = Value;

    fn given_name(&self) -> Option<&str> {
        self.spec.name.as_deref()
    }

    fn topic(&self) -> Change {
        Change::Policy(self.key())
    }

    fn is_rival(&self, other: &Self) -> bool {
        self.spec.operator_policy == other.spec.operator_policy
    }

    fn build(&self) -> Step<Value> {
        let spec = &self.spec;
        tenancy::reserve(self, spec.operator_policy, "set an operator policy")?;
        Ok(json!({
            "pattern": spec.pattern,
            "apply-to": spec.apply_to,
            "priority": spec.priority,
            "definition": spec.definition,
        }))
    }

    async fn put(&mut self, request: Value, broker: &Client, _: &Context) -> Step<Verdict> {
        call(self, Method::PUT, Some(request), broker)
            .await
            .map_err(|error| discard::explain(self, error))?;
        Ok(self.applied())
    }

    async fn delete(&self, _if_unused: bool, broker: &Client) -> Result<(), Error> {
        // Anyone may give a resource the finalizer, so this refusal is needed here too.
        if self.spec.operator_policy && self.is_tenant() {
            return Ok(());
        }
        match call(self, Method::DELETE, None, broker).await {
            // What was not found may have been a queue that the guard asked.
            Err(error) if error.is(RefusalKind::NotFound) => {
                match call(self, Method::GET, None, broker).await {
                    Err(error) if error.is(RefusalKind::NotFound) => Ok(()),
                    _ => Err(error),
                }
            }
            deleted => deleted,
        }
    }
}

async fn call(policy: &Policy, method: Method, body: Option<Value>, broker: &Client) -> Result<(), Error> {
    let kind = if policy.spec.operator_policy { "operator-policies" } else { "policies" };
    let body = body.map(|body| body.to_string().into_bytes());
    // A deletion can cost messages too, for a stricter policy may then apply.
    let guard = (!discard::is_accepted(policy)).then_some(("keep_messages", "true"));
    broker
        .call(method, &[kind, policy.vhost(), policy.broker_name()], guard.as_slice(), body, CALL_TIMEOUT)
        .await
        .map(drop)
}
