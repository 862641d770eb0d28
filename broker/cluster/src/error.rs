/// Why a request was not carried out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] leveret_catalog::Refusal),
    #[error("the queue refused: {0:?}")]
    Queue(leveret_queue::Refusal),
    /// It may still take effect later.
    #[error("{0}")]
    Unavailable(String),
}

/// Why a node cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Log(#[from] leveret_log::Error),
    #[error(transparent)]
    Pages(#[from] leveret_pages::Error),
    #[error(
        "stored data cannot be decoded ({0}): run the release that wrote this data folder, or restore it"
    )]
    Undecodable(#[from] postcard::Error),
    #[error(
        "another node has taken this one's name, or the cluster has gone on without it. This folder may hold the only \
         copy of some queues: run `leveret-broker rejoin` to bring those back, or move it away to join afresh"
    )]
    Replaced,
    #[error("this node was retired while it was away: start it again, and it joins as a new node")]
    Retired,
    #[error(
        "the cluster's format has been raised to {0}, and this release knows none above {newest}: run a newer release",
        newest = crate::newest_format()
    )]
    Format(u32),
    #[error(
        "node {peer} sent {what}, which contradicts what this node holds. If either's data folder was put back \
         from an older copy, run `leveret-broker rejoin` on that folder"
    )]
    Contradicted { peer: leveret_queue::NodeId, what: &'static str },
    #[error("this folder holds no cluster's catalog")]
    NoRegistry,
    #[error("this node is its cluster's only member, so there is none to join")]
    Alone,
    #[error("{object}: {cause}")]
    Within { object: String, cause: Box<Failure> },
}

/// How a failure names the registry's group.
pub(crate) const CATALOG: &str = "the catalog";

impl Failure {
    /// A running node stops over a queue's damage only if no peers can take its place.
    pub fn is_of_queue(&self) -> bool {
        matches!(self, Self::Within { object, .. } if object != CATALOG)
    }

    /// Whether what was read is not what was written. The disk may be sound otherwise.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Log(error) | Self::Pages(leveret_pages::Error::Log(error)) => error.is_damage(),
            Self::Within { cause, .. } => cause.is_damage(),
            _ => false,
        }
    }
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;
