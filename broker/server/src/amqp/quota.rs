//! The limits that an administrator sets on a vhost or a user, which count over the whole cluster.

use futures::future::join_all;
use leveret_catalog::{Limit, Name};
use serde::{Deserialize, Serialize};

use super::exception::Result;
use super::remote::{self, Request};
use super::{Client, Connections, Exception};
use crate::broker::Broker;

#[derive(Clone, Serialize, Deserialize)]
pub enum Quota {
    VhostConnections(Name),
    UserConnections(Name),
    UserChannels(Name),
}

impl Quota {
    /// On this node.
    pub fn usage(&self, connections: &Connections) -> u64 {
        let count = |matches: &dyn Fn(&Client) -> bool| connections.matching(matches).len() as u64;
        match self {
            Self::VhostConnections(vhost) => count(&|client| client.vhost == *vhost),
            Self::UserConnections(user) => count(&|client| client.user == *user),
            Self::UserChannels(user) => {
                let sessions = connections.matching(|client| client.user == *user);
                sessions.iter().map(|session| session.lock().channel_count()).sum()
            }
        }
    }

    /// The newcomer is counted already, so that two who come at once cannot both slip in.
    async fn exceeds(self, broker: &Broker, limit: u64) -> bool {
        let (request, members) = (Request::Usage(self), broker.node.members());
        let nodes = members.iter().filter(|member| member.reachable);
        join_all(nodes.map(|member| remote::ask(broker, member.id, &request))).await.iter().sum::<u64>()
            > limit
    }
}

pub async fn check_connection(broker: &Broker, Client { user, vhost, .. }: &Client) -> Result {
    let view = broker.node.view();
    if let Some(limit) = view.topology.limit(Limit::VhostConnections, vhost)
        && Quota::VhostConnections(vhost.clone()).exceeds(broker, limit).await
    {
        return Err(Exception::not_allowed(format!(
            "access to vhost '{vhost}' refused for user '{user}': connection limit ({limit}) is reached"
        )));
    }
    if let Some(limit) = view.topology.limit(Limit::UserConnections, user)
        && Quota::UserConnections(user.clone()).exceeds(broker, limit).await
    {
        return Err(Exception::not_allowed(format!(
            "connection refused for user '{user}': user connection limit ({limit}) is reached"
        )));
    }
    Ok(())
}

pub async fn check_channel(broker: &Broker, user: &Name, limit: u64) -> Result {
    if Quota::UserChannels(user.clone()).exceeds(broker, limit).await {
        return Err(Exception::not_allowed(format!(
            "number of channels opened for user '{user}' has reached the maximum allowed user limit of ({limit})"
        )));
    }
    Ok(())
}
