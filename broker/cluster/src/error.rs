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
        "another node has taken this one's name and place in the cluster. This folder may hold the only \
         copy of classic queues: move it away, and the node joins afresh"
    )]
    Replaced,
    #[error("this node was retired while it was away: start it again, and it joins as a new node")]
    Retired,
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;
