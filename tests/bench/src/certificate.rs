use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rustls::crypto::aws_lc_rs;
use rustls::{ClientConfig, RootCertStore};

/// Writes a certificate for loopback into the folder, and returns the settings of a client that trusts it.
pub fn issue(folder: &Path) -> Result<Arc<ClientConfig>> {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(folder.join("tls.crt"), issued.cert.pem())?;
    fs::write(folder.join("tls.key"), issued.signing_key.serialize_pem())?;
    let mut roots = RootCertStore::empty();
    roots.add(issued.cert.der().clone())?;
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    Ok(Arc::new(
        builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth(),
    ))
}
