use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Cause, Refusal};

const ALGORITHM_PREFIX: &str = "rabbit_password_hashing_";
const SHA512_BYTES: usize = 64;

/// RabbitMQ's form: the digest is of the salt followed by the password.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum PasswordHash {
    Sha256 { salt: [u8; 4], digest: [u8; 32] },
    Sha512 { salt: [u8; 4], digest: Vec<u8> },
    Md5 { salt: [u8; 4], digest: [u8; 16] },
}

impl PasswordHash {
    /// Reads a definitions file's `hashing_algorithm` and its decoded `password_hash`.
    pub fn parse(algorithm: Option<&str>, salted: &[u8]) -> Result<Self, Refusal> {
        let invalid = |text: String| Refusal::new(Cause::Invalid, text);
        let name = algorithm.map_or("sha256", |name| name.strip_prefix(ALGORITHM_PREFIX).unwrap_or(name));
        let (&salt, digest) = salted.split_first_chunk().unwrap_or((&[0; 4], &[]));
        let hash = match name.to_ascii_lowercase().as_str() {
            "sha256" => digest.try_into().ok().map(|digest| Self::Sha256 { salt, digest }),
            "sha512" => {
                (digest.len() == SHA512_BYTES).then(|| Self::Sha512 { salt, digest: digest.to_vec() })
            }
            "md5" => digest.try_into().ok().map(|digest| Self::Md5 { salt, digest }),
            _ => {
                return Err(invalid(format!(
                    "unknown hashing algorithm '{name}'; use sha256, sha512 or md5"
                )));
            }
        };
        let bytes = salted.len();
        hash.ok_or_else(|| {
            invalid(format!("a password hash of {bytes} bytes is not a 4-byte salt and a {name} digest"))
        })
    }

    /// As a definitions file names it.
    pub fn algorithm(&self) -> &'static str {
        match self {
            Self::Sha256 { .. } => "rabbit_password_hashing_sha256",
            Self::Sha512 { .. } => "rabbit_password_hashing_sha512",
            Self::Md5 { .. } => "rabbit_password_hashing_md5",
        }
    }

    /// The salt, then the digest.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Sha256 { salt, digest } => [&salt[..], digest].concat(),
            Self::Sha512 { salt, digest } => [&salt[..], digest].concat(),
            Self::Md5 { salt, digest } => [&salt[..], digest].concat(),
        }
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PasswordHash(..)")
    }
}
