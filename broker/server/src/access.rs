//! Who may log in. What a user may then do is for the catalog's permissions to say.

mod administrator;
mod attempts;
pub mod password;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use leveret_catalog::{Topology, User};
use parking_lot::RwLock;

pub use administrator::{ADMINISTRATOR_PARAMETER, establish_administrator, full_rights, keep_administrator};
pub use attempts::{Attempts, Denial};

/// The name and the password of the user that a broker has until an administrator is configured.
pub const GUEST: &str = "guest";

pub struct Access {
    pub attempts: Attempts,
    credentials_dir: Option<PathBuf>,
    /// The user whom that folder names.
    configured: RwLock<Option<String>>,
}

impl Access {
    pub fn new(admin_credentials_dir: Option<PathBuf>) -> Self {
        Self {
            attempts: Attempts::default(),
            credentials_dir: admin_credentials_dir,
            configured: RwLock::default(),
        }
    }

    pub fn login(&self, topology: &Topology, user: &str, password: &[u8], peer: IpAddr) -> Option<Arc<User>> {
        if user == GUEST && !self.is_configured(GUEST) {
            // An import can bring the well-known password back.
            let is_replaced = self.credentials_dir.is_some() && password == GUEST.as_bytes();
            if is_replaced || !peer.to_canonical().is_loopback() {
                return None;
            }
        }
        topology.user(user).filter(|user| password::is_right(user, password)).cloned()
    }

    /// Whether this is the administrator that the credentials folder sets, and nothing else may change.
    pub fn is_configured(&self, user: &str) -> bool {
        self.configured.read().as_deref() == Some(user)
    }
}

#[cfg(test)]
mod tests {
    use leveret_catalog::Command;

    use super::*;

    #[test]
    fn guest_is_let_in_only_from_loopback_and_only_until_it_is_replaced() {
        let mut topology = Topology::default();
        let guest = User { name: GUEST.into(), password: password::hash(None, GUEST), tags: Vec::new() };
        topology.apply(&Command::PutUser(guest), &mut Vec::new()).unwrap();
        let lets_in = |access: &Access, peer: &str| {
            access.login(&topology, GUEST, b"guest", peer.parse().unwrap()).is_some()
        };

        let plain = Access::new(None);
        assert!(["127.0.0.1", "::1", "::ffff:127.0.0.1"].iter().all(|peer| lets_in(&plain, peer)));
        assert!(!lets_in(&plain, "192.0.2.1"));

        let configured = Access::new(Some(PathBuf::new()));
        assert!(!lets_in(&configured, "127.0.0.1"));
        *configured.configured.write() = Some(GUEST.to_owned());
        assert!(lets_in(&configured, "192.0.2.1"));
    }
}
