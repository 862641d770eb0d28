//! The nodes of a cluster, as whoever resizes or restarts them needs to see them.

use serde::{Deserialize, Serialize};

/// The answer to `GET /api/leveret/cluster`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterInfo {
    /// Chosen when the cluster was founded.
    pub id: String,
    /// The node that answered.
    pub node: String,
    /// The version of the formats that all nodes write and speak.
    pub format_version: u32,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Names a data folder: a node that lost its disk comes back with the same name and another id.
    pub id: String,
    pub name: String,
    pub zone: Option<String>,
    pub reachable: bool,
    /// False until a new node has caught up.
    pub voter: bool,
    pub retiring: bool,
    /// How many queues have a member on it.
    pub holdings: u64,
    /// None if the node did not answer.
    pub report: Option<MemberReport>,
}

/// What only the node itself knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemberReport {
    pub version: String,
    /// The highest that it knows.
    pub format_version: u32,
    pub ready: bool,
    /// The data that it holds, without the space kept for reuse.
    pub disk_used_bytes: u64,
    pub disk_free_bytes: u64,
    /// Publishers are blocked while less than this is free.
    pub disk_limit_bytes: u64,
    pub disk_alarm: bool,
    pub memory_alarm: bool,
}

/// The body of `PUT /api/leveret/format-version`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FormatVersion {
    pub version: u32,
}
