//! Reads the resources of RabbitMQ's cluster and topology operators, and picks out KEDA's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::Document;
use super::shovels::Shovel;
use super::source::{Entry, Origin, Policy, Source, User, take, take_text};

/// A namespace, if the manifests give one, and a name.
type Key = (Option<String>, String);

struct Manifest {
    file: String,
    /// As in `Queue.rabbitmq.com`.
    kind: String,
    key: Key,
    body: Value,
}

/// What one manifest may need of another.
struct Neighbours {
    secrets: HashMap<Key, Value>,
    usernames: HashMap<Key, String>,
}

pub fn read(documents: Vec<Document>, from: Option<&str>, source: &mut Source) -> Result<()> {
    let manifests: Vec<_> = documents.into_iter().map(Manifest::new).collect::<Result<_>>()?;
    let chosen = choose_cluster(&manifests, from)?;
    (source.cluster_namespace, source.cluster_name) =
        chosen.clone().map_or((None, None), |(namespace, name)| (namespace, Some(name)));
    let neighbours = Neighbours::among(&manifests);
    let mut passed_over = BTreeMap::<_, usize>::new();
    for manifest in manifests {
        let is_ours = manifest.kind.ends_with(".rabbitmq.com") || manifest.kind.starts_with("Scaled");
        if manifest.cluster().is_some_and(|cluster| Some(cluster) != chosen) {
            *passed_over.entry(format!("{} of another cluster", manifest.kind)).or_default() += 1;
        } else if is_ours {
            let context = format!("cannot read {} in {}", manifest.label(), manifest.file);
            manifest.read(&neighbours, source).context(context)?;
        } else {
            *passed_over.entry(manifest.kind).or_default() += 1;
        }
    }
    source.notes.extend(
        passed_over.iter().map(|(kind, count)| format!("{count} {kind}: not converted, and not printed")),
    );
    Ok(())
}

fn choose_cluster(manifests: &[Manifest], from: Option<&str>) -> Result<Option<Key>> {
    let named: BTreeSet<_> = manifests.iter().filter_map(Manifest::cluster).collect();
    let all = named.iter().map(full_name).collect::<Vec<_>>().join(", ");
    let mut matching =
        named.into_iter().filter(|key| from.is_none_or(|from| key.1 == from || full_name(key) == from));
    let chosen = matching.next();
    ensure!(matching.next().is_none(), "the manifests name several clusters ({all}): choose one with --from");
    ensure!(
        from.is_none() || chosen.is_some(),
        "--from is none of the clusters that the manifests name ({all})"
    );
    Ok(chosen)
}

fn full_name((namespace, name): &Key) -> String {
    namespace.as_ref().map_or(name.clone(), |namespace| format!("{namespace}/{name}"))
}

impl Manifest {
    fn new((file, mut body): Document) -> Result<Self> {
        let fields = ["/apiVersion", "/kind", "/metadata/name"].map(|field| take_text(&mut body, field));
        let [Some(version), Some(kind), name] = fields else {
            bail!("a manifest in {file} lacks apiVersion or kind")
        };
        let kind = version.split_once('/').map_or(kind.clone(), |(group, _)| format!("{kind}.{group}"));
        let key = (take_text(&mut body, "/metadata/namespace"), name.unwrap_or_default());
        Ok(Self { file, kind, key, body })
    }

    fn label(&self) -> String {
        format!("{} {}", self.kind, full_name(&self.key))
    }

    fn text(&self, pointer: &str) -> Option<String> {
        self.body.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// Another object of this namespace.
    fn reference(&self, pointer: &str) -> Option<Key> {
        Some((self.key.0.clone(), self.text(pointer)?))
    }

    /// The RabbitMQ that it is, or is for. One outside Kubernetes goes by its connection Secret.
    fn cluster(&self) -> Option<Key> {
        if self.kind == "RabbitmqCluster.rabbitmq.com" {
            return Some(self.key.clone());
        }
        let by_secret = || self.reference("/spec/rabbitmqClusterReference/connectionSecret/name");
        let (namespace, name) = self.reference("/spec/rabbitmqClusterReference/name").or_else(by_secret)?;
        Some((self.text("/spec/rabbitmqClusterReference/namespace").or(namespace), name))
    }

    fn read(mut self, neighbours: &Neighbours, source: &mut Source) -> Result<()> {
        ensure!(!self.key.1.is_empty(), "it has no metadata.name");
        source.documents += 1;
        source.namespaces.extend(self.key.0.clone());
        let origin = Origin { namespace: self.key.0.clone(), name: Some(self.key.1.clone()) };
        match self.kind.as_str() {
            "ScaledObject.keda.sh" => source.scaled_objects.push((origin, self.body)),
            "User.rabbitmq.com" => self.read_user(origin, neighbours, source)?,
            "Permission.rabbitmq.com" => self.read_permission(origin, neighbours, source)?,
            "RabbitmqCluster.rabbitmq.com" => source.cluster_spec = Some(self.spec()?),
            "Vhost.rabbitmq.com" => {
                source.vhosts.push(Entry::read(self.limited_spec()?, Some(""), origin)?);
            }
            kind @ ("Policy.rabbitmq.com" | "OperatorPolicy.rabbitmq.com") => {
                let is_operator = kind.starts_with("Operator");
                let mut policy: Entry<Policy> = Entry::read(self.spec()?, Some("/"), origin)?;
                policy.item.is_operator = is_operator;
                source.policies.push(policy);
            }
            "Exchange.rabbitmq.com" => {
                source.exchanges.push(Entry::read(self.declared_spec()?, Some("/"), origin)?)
            }
            "Queue.rabbitmq.com" => {
                source.queues.push(Entry::read(self.declared_spec()?, Some("/"), origin)?)
            }
            "Shovel.rabbitmq.com" => source.shovels.push(Shovel::of_manifest(self.spec()?, origin)),
            "Binding.rabbitmq.com" => source.bindings.push(Entry::read(self.spec()?, Some("/"), origin)?),
            _ => source.notes.push(format!("{}: left out: it has no equivalent", self.label())),
        }
        Ok(())
    }

    fn spec(&mut self) -> Result<Value> {
        let mut spec = take(&mut self.body, "/spec").unwrap_or(json!({}));
        spec.as_object_mut().context("spec is not an object")?.remove("rabbitmqClusterReference");
        Ok(spec)
    }

    /// In a manifest, a queue or an exchange is transient unless it says otherwise.
    fn declared_spec(&mut self) -> Result<Value> {
        let mut spec = self.spec()?;
        spec["durable"] = take(&mut spec, "/durable").unwrap_or(false.into());
        Ok(spec)
    }

    /// With its limits under the names that an export gives them.
    fn limited_spec(&mut self) -> Result<Value> {
        let mut spec = self.spec()?;
        if let Some(Value::Object(limits)) = take(&mut spec, "/limits") {
            let given = limits.into_iter().filter(|(_, limit)| !limit.is_null());
            spec["limits"] = given.map(|(what, limit)| (format!("max-{what}"), limit)).collect();
        }
        Ok(spec)
    }

    fn read_user(mut self, origin: Origin, neighbours: &Neighbours, source: &mut Source) -> Result<()> {
        let Some(name) = neighbours.usernames.get(&self.key) else {
            let cause =
                "its user name is in a Secret: add that, or the resource with its status, to the input";
            source.notes.push(format!("{}: left out: {cause}", self.label()));
            return Ok(());
        };
        let (secret, mut spec) = (self.credentials_secret(), self.limited_spec()?);
        let is_imported = take(&mut spec, "/importCredentialsSecret").is_some();
        spec["name"] = json!(name);
        let mut user: Entry<User> = Entry::read(spec, Some(""), origin)?;
        let value = |key| neighbours.secret_value(&secret, key);
        if let Some(hash) = value("passwordHash") {
            user.item.password_hash = Some(hash);
            user.item.hashing_algorithm = Some("rabbit_password_hashing_sha512".to_owned());
        } else if let Some(password) = value("password").filter(|_| !is_imported) {
            user.item.password = Some(password);
        } else {
            if !is_imported {
                let advice = "which is deleted with that resource: copy it first, or add it to the input";
                source.notes.push(format!(
                    "{}: the password is read from the Secret {}, {advice}",
                    self.label(),
                    secret.1
                ));
            }
            user.item.secret = Some(secret.1);
        }
        source.users.push(user);
        Ok(())
    }

    fn credentials_secret(&self) -> Key {
        let named = self
            .reference("/spec/importCredentialsSecret/name")
            .or(self.reference("/status/credentials/name"));
        named.unwrap_or_else(|| (self.key.0.clone(), format!("{}-user-credentials", self.key.1)))
    }

    fn read_permission(mut self, origin: Origin, neighbours: &Neighbours, source: &mut Source) -> Result<()> {
        let referred = self
            .reference("/spec/userReference/name")
            .and_then(|user| neighbours.usernames.get(&user).cloned());
        let Some(user) = self.text("/spec/user").or(referred) else {
            source.notes.push(format!("{}: left out: its user's name is not in the input", self.label()));
            return Ok(());
        };
        let mut spec = self.spec()?;
        take(&mut spec, "/userReference");
        for right in ["configure", "write", "read"] {
            spec[right] = take(&mut spec, &format!("/permissions/{right}")).into();
        }
        spec["user"] = user.into();
        source.permissions.push(Entry::read(spec, Some("/"), origin)?);
        Ok(())
    }
}

impl Neighbours {
    fn among(manifests: &[Manifest]) -> Self {
        let of_kind = |kind| manifests.iter().filter(move |manifest| manifest.kind == kind);
        let secrets = of_kind("Secret").map(|secret| (secret.key.clone(), secret.body.clone())).collect();
        let mut neighbours = Self { secrets, usernames: HashMap::new() };
        for user in of_kind("User.rabbitmq.com") {
            let name = user
                .text("/status/username")
                .or(neighbours.secret_value(&user.credentials_secret(), "username"));
            neighbours.usernames.extend(name.map(|name| (user.key.clone(), name)));
        }
        neighbours
    }

    fn secret_value(&self, secret: &Key, key: &str) -> Option<String> {
        let secret = self.secrets.get(secret)?;
        let decoded = || String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
        secret["stringData"][key].as_str().map(str::to_owned).or_else(decoded)
    }
}
