//! Salted hashes in RabbitMQ's forms, so that its users move over with their passwords.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, SHA512, digest};
use leveret_catalog::{PasswordHash, User};

pub fn is_right(user: &User, password: &[u8]) -> bool {
    let Some(hash) = &user.password else { return false };
    let salted = |salt: &[u8; 4]| [salt, password].concat();
    let same = |found: &[u8], stored: &[u8]| verify_slices_are_equal(found, stored).is_ok();
    !password.is_empty()
        && match hash {
            PasswordHash::Sha256 { salt, digest: stored } => {
                same(digest(&SHA256, &salted(salt)).as_ref(), stored)
            }
            PasswordHash::Sha512 { salt, digest: stored } => {
                same(digest(&SHA512, &salted(salt)).as_ref(), stored)
            }
            PasswordHash::Md5 { salt, digest: stored } => same(&md5::compute(salted(salt)).0, stored),
        }
}

/// A user who has this password already keeps the hash, so that setting it again changes nothing.
/// The empty password has none, and logs no one in.
pub fn hash(existing: Option<&User>, password: &str) -> Option<PasswordHash> {
    match existing {
        _ if password.is_empty() => None,
        Some(user) if is_right(user, password.as_bytes()) => user.password.clone(),
        _ => {
            let salt: [u8; 4] = rand::random();
            let found = digest(&SHA256, &[&salt, password.as_bytes()].concat());
            Some(PasswordHash::Sha256 {
                salt,
                digest: found.as_ref().try_into().expect("SHA-256 has 32 bytes"),
            })
        }
    }
}
