use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{CertifiedKey, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

/// A self-signed certificate for loopback.
pub struct Certificate(CertifiedKey<KeyPair>);

impl Certificate {
    pub fn new() -> Result<Self> {
        Ok(Self(rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?))
    }

    pub fn save(self, folder: &Path) -> Result<Self> {
        fs::write(folder.join("tls.crt"), self.0.cert.pem())?;
        fs::write(folder.join("tls.key"), self.0.signing_key.serialize_pem())?;
        Ok(self)
    }

    /// The settings of a client that trusts it.
    pub fn client(&self) -> Result<Arc<ClientConfig>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.cert.der().clone())?;
        let builder = ClientConfig::builder_with_provider(default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots);
        Ok(Arc::new(builder.with_no_client_auth()))
    }

    pub fn server(&self) -> Result<Arc<ServerConfig>> {
        let key = PrivatePkcs8KeyDer::from(self.0.signing_key.serialize_der());
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        Ok(Arc::new(builder.with_single_cert(vec![self.0.cert.der().clone()], key.into())?))
    }
}
