use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use leveret_catalog::{PasswordHash, Pattern};
use serde_json::{Value, json};

use super::plan::{Plan, Subject};
use super::source::{Entry, Origin, Permission, User};
use super::topology;

const TAGS: [&str; 2] = ["management", "policymaker"];
/// Only the Cluster's own namespace may give these.
const TAGS_ACROSS_VHOSTS: [&str; 2] = ["monitoring", "administrator"];
/// Every Cluster has these, and a User of such a name stalls.
const CLUSTERS_OWN: [&str; 2] = ["admin", "default_user"];

pub fn convert(users: Vec<Entry<User>>, permissions: Vec<Entry<Permission>>, plan: &mut Plan) {
    let mut by_user = BTreeMap::<_, Vec<_>>::new();
    for permission in permissions {
        by_user.entry(permission.item.user.clone()).or_default().push(permission);
    }
    for Entry { origin, item: user, rest, .. } in users {
        let subject = Subject::new("user", "", &user.name);
        let permissions = by_user.remove(&user.name).unwrap_or_default();
        if !plan.begin(&subject, &rest) {
            continue;
        }
        match password(&subject, &origin, &user, plan) {
            Ok(mut spec) => {
                spec["tags"] = tags(&subject, &origin, &user.tags, plan).into();
                let known = [("max-connections", "maxConnections"), ("max-channels", "maxChannels")];
                let limits = topology::limits(&subject, user.limits, known, plan);
                if plan.tenant(&origin).is_none() {
                    spec["limits"] = limits;
                } else if limits != json!({}) {
                    plan.note(
                        &subject,
                        "its limits are not carried over: only the Cluster's own namespace may set them",
                    );
                }
                spec["permissions"] =
                    permissions.into_iter().filter_map(|one| permission(one, &origin, plan)).collect();
                plan.add_named("User", &origin, &subject, spec);
            }
            Err(cause) => plan.leave_out(&subject, cause),
        }
    }
    for user in by_user.keys() {
        plan.leave_out(&Subject::new("permissions of user", "", user), "the user is not in the input");
    }
}

/// The part of the spec that names the password's Secret, which it adds if that is new.
fn password(subject: &Subject, origin: &Origin, user: &User, plan: &mut Plan) -> Result<Value, String> {
    if user.name == "guest" {
        return Err(
            "RabbitMQ lets it in only from localhost, and as a User it could log in from anywhere".to_owned()
        );
    }
    if CLUSTERS_OWN.contains(&&*user.name) {
        return Err("the Cluster has its own user of that name, with another password".to_owned());
    }
    let (field, data) = match (&user.secret, &user.password, user.password_hash.as_deref()) {
        (Some(secret), ..) => return Ok(json!({"passwordFrom": {"secretName": secret}})),
        (_, Some(password), _) => ("passwordFrom", json!({"password": password})),
        (.., None | Some("")) => return Err("it has no password".to_owned()),
        (.., Some(hash)) => {
            let salted = BASE64_STANDARD.decode(hash).map_err(|_| "its password hash is not base64")?;
            let parsed = PasswordHash::parse(user.hashing_algorithm.as_deref(), &salted)
                .map_err(|refusal| refusal.text)?;
            ("passwordHashFrom", json!({"hash": hash, "algorithm": parsed.algorithm()}))
        }
    };
    let secret = format!("{}-migrated", plan.name("User", origin, subject));
    plan.add("Secret", origin, &secret, json!({"apiVersion": "v1", "stringData": data}));
    Ok(json!({field: {"secretName": secret}}))
}

fn tags(subject: &Subject, origin: &Origin, given: &Value, plan: &mut Plan) -> Vec<String> {
    let texts =
        given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice).iter().filter_map(Value::as_str);
    let mut tags: Vec<_> =
        texts.flat_map(|text| text.split(',')).map(str::trim).filter(|tag| !tag.is_empty()).collect();
    tags.sort_unstable();
    tags.dedup();
    tags.retain(|tag| {
        let is_kept = TAGS.contains(tag) || TAGS_ACROSS_VHOSTS.contains(tag) && plan.tenant(origin).is_none();
        if !is_kept {
            plan.note(subject, format!("the tag {tag} is not carried over"));
        }
        is_kept
    });
    tags.into_iter().map(str::to_owned).collect()
}

fn permission(
    Entry { vhost, item, rest, .. }: Entry<Permission>,
    origin: &Origin,
    plan: &mut Plan,
) -> Option<Value> {
    let Permission { user, configure, write, read } = item;
    let subject = Subject::new("permissions of user", &vhost, &user);
    if !plan.begin(&subject, &rest) {
        return None;
    }
    if let Some(refusal) =
        [&configure, &write, &read].iter().find_map(|&pattern| Pattern::try_from(pattern.clone()).err())
    {
        plan.leave_out(&subject, refusal.text);
        return None;
    }
    plan.grant(origin, &vhost);
    Some(json!({"vhost": vhost, "configure": configure, "write": write, "read": read}))
}
