use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::default_vhost;
use crate::rules::{addressable_name, immutable_optional};
use crate::{ClusterRef, Progress, Size};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "User", namespaced, status = "Progress")]
#[kube(
    shortname = "lvu",
    category = "leveret",
    doc = "A user of a Cluster. Its credentials go into the Secret `NAME-user`."
)]
#[kube(printcolumn(name = "Vhost", type_ = "string", json_path = ".spec.permissions[0].vhost"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    immutable_optional("name"),
    {
        "rule": "[has(self.passwordFrom), has(self.passwordHashFrom), has(self.rotation)].filter(x, x).size() <= 1",
        "message": "give at most one of passwordFrom, passwordHashFrom and rotation",
    },
]))]
pub struct UserSpec {
    pub cluster_ref: ClusterRef,
    /// The name on the broker. Without it, `metadata.name`.
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [addressable_name()]))]
    pub name: Option<String>,
    /// Rights in the HTTP API. Only the Cluster's own namespace may give `administrator` or `monitoring`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4))]
    pub tags: Vec<Tag>,
    /// All that the user may do. The Secret's `uri` names the first of these vhosts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["vhost"]))]
    pub permissions: Vec<Permission>,
    /// A password of your own, read every 15 s. Without it, one is generated.
    pub password_from: Option<SecretKey>,
    /// Instead, a hash from a RabbitMQ export, read every 15 s. No Secret is written, for the password is unknown.
    pub password_hash_from: Option<HashSecret>,
    /// Any text. Each change of it brings a new generated password.
    #[schemars(length(max = 255))]
    pub rotation: Option<String>,
    /// Quotas, over all vhosts. Only the Cluster's own namespace may set them.
    pub limits: Option<UserLimits>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserLimits {
    /// The most connections. Without it, any number.
    #[schemars(range(min = 0))]
    pub max_connections: Option<i64>,
    /// The most channels, over all of its connections. Without it, any number.
    #[schemars(range(min = 0))]
    pub max_channels: Option<i64>,
    /// Its publishers together are slowed to this many messages.
    #[schemars(range(min = 1))]
    pub max_messages_per_second: Option<i64>,
    /// The same for bodies and properties.
    pub max_bytes_per_second: Option<Size>,
}

impl UserLimits {
    /// Under the broker's names for them.
    pub fn named(&self) -> [(&'static str, Option<u64>); 4] {
        [
            ("max-connections", self.max_connections.map(i64::unsigned_abs)),
            ("max-channels", self.max_channels.map(i64::unsigned_abs)),
            ("max-messages-per-second", self.max_messages_per_second.map(i64::unsigned_abs)),
            ("max-bytes-per-second", self.max_bytes_per_second.as_ref().map(Size::bytes)),
        ]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tag {
    Management,
    Policymaker,
    Monitoring,
    Administrator,
}

impl Tag {
    /// Whether it gives sight of other vhosts than the user's own.
    pub fn crosses_vhosts(self) -> bool {
        matches!(self, Self::Monitoring | Self::Administrator)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Permission {
    /// The virtual host, which must exist on the broker.
    #[serde(default = "default_vhost")]
    #[schemars(length(min = 1, max = 255))]
    pub vhost: String,
    /// A regular expression over the names that the user may declare and delete. Empty allows none.
    #[serde(default)]
    pub configure: String,
    /// The same for publishing.
    #[serde(default)]
    pub write: String,
    /// The same for consuming.
    #[serde(default)]
    pub read: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretKey {
    /// A Secret of this namespace.
    #[schemars(length(min = 1, max = 253), regex(pattern = "^[a-z0-9][-a-z0-9.]*$"))]
    pub secret_name: String,
    /// The key that holds the password.
    #[serde(default = "password")]
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HashSecret {
    /// A Secret of this namespace with the key `hash`, and `algorithm` unless that is SHA-256.
    #[schemars(length(min = 1, max = 253), regex(pattern = "^[a-z0-9][-a-z0-9.]*$"))]
    pub secret_name: String,
}

fn password() -> String {
    "password".to_owned()
}
