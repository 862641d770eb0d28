//! Certificates, and a tunnel that lets the plain clients reach a TLS port.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::wait;

const HOST: &str = "localhost";

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

pub struct Identity {
    certificate: Certificate,
    key: KeyPair,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = named(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Good for a client, and for a server on `localhost`.
    pub fn issue(&self, common_name: &str) -> Identity {
        let key = KeyPair::generate().unwrap();
        Identity { certificate: named(common_name).signed_by(&key, &self.0).unwrap(), key }
    }
}

impl Identity {
    pub fn install(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("tls.crt"), self.certificate.pem()).unwrap();
        fs::write(folder.join("tls.key"), self.key.serialize_pem()).unwrap();
    }
}

fn named(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([HOST.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

/// One TLS connection, behind a plain port that takes one client.
pub struct Tunnel {
    pub address: SocketAddr,
}

impl Tunnel {
    pub fn open(
        server: SocketAddr,
        trusted: &Authority,
        identity: Option<&Identity>,
    ) -> std::io::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(trusted.0.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match identity {
            None => config.with_no_client_auth(),
            Some(Identity { certificate, key }) => {
                let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
                config.with_client_auth_cert(vec![certificate.der().clone()], key).unwrap()
            }
        };
        wait(async {
            let socket = TcpStream::connect(server).await?;
            socket.set_nodelay(true)?;
            let mut far =
                TlsConnector::from(Arc::new(config)).connect(HOST.try_into().unwrap(), socket).await?;
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let address = listener.local_addr()?;
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut listener.accept().await?.0, &mut far).await
            });
            Ok(Self { address })
        })
    }
}
