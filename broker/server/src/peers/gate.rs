//! Peer links are TLS 1.3 under a throwaway certificate. Each end then proves that it knows the cluster
//! secret, by an HMAC of key material that only this session has, so no one in between can pass a proof on.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac;
use futures::future::BoxFuture;
use leveret_cluster::{Dialer, Node, Stream};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs::default_provider, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, ConnectionCommon, DigitallySignedStruct, ServerConfig, SignatureScheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const NAME: &str = "peer.leveret.dev";
const MIN_SECRET_BYTES: usize = 16;
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(5);
const MAX_HANDSHAKES: usize = 256;
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);
/// What the connection may hold back before the socket takes it. A small value costs a write for each record.
const TLS_BUFFER_BYTES: usize = 512 << 10;
/// TLS asks its socket for as little as 4 KiB at a time.
const READ_BYTES: usize = 128 << 10;

type Proof = [u8; 32];

pub struct Gate {
    /// Read for each link, so that a new secret needs no restart.
    secret_file: PathBuf,
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Gate {
    pub fn new(secret_file: PathBuf) -> anyhow::Result<Self> {
        let mut provider = default_provider();
        provider.cipher_suites = vec![rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256];
        let (verifier, provider) =
            (Arc::new(AnyCertificate(provider.signature_verification_algorithms)), Arc::new(provider));
        let own = rcgen::generate_simple_self_signed([NAME.to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let versions = [&rustls::version::TLS13];
        let server =
            ServerConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions)?;
        let server =
            server.with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key.into())?;
        let client = ClientConfig::builder_with_provider(provider).with_protocol_versions(&versions)?;
        let client = client.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
        let gate =
            Self { secret_file, acceptor: Arc::new(server).into(), connector: Arc::new(client).into() };
        gate.key()?;
        Ok(gate)
    }

    fn key(&self) -> io::Result<hmac::Key> {
        let file = self.secret_file.display();
        let unreadable =
            |error| io::Error::other(format!("cannot read the cluster secret from {file}: {error}"));
        let text = std::fs::read_to_string(&self.secret_file).map_err(unreadable)?;
        match text.trim_start_matches('\u{feff}').trim() {
            secret if secret.len() >= MIN_SECRET_BYTES => {
                Ok(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
            }
            _ => Err(io::Error::other(format!(
                "the cluster secret in {file} needs at least {MIN_SECRET_BYTES} characters"
            ))),
        }
    }

    /// The dialler's proof and the acceptor's.
    fn proofs<D>(&self, session: &mut ConnectionCommon<D>) -> io::Result<(Proof, Proof)> {
        session.set_buffer_limit(Some(TLS_BUFFER_BYTES));
        let key = self.key()?;
        let proof = |role: &[u8]| {
            let material = session.export_keying_material([0; 32], b"EXPORTER-leveret-peer", Some(role));
            Proof::try_from(hmac::sign(&key, &material.map_err(io::Error::other)?).as_ref())
                .map_err(io::Error::other)
        };
        Ok((proof(b"dialler")?, proof(b"acceptor")?))
    }

    /// The acceptor shows its proof only to one who has shown theirs, so a stranger gets nothing to guess against.
    async fn admit(&self, socket: TcpStream) -> io::Result<Box<dyn Stream>> {
        let mut stream = self.acceptor.accept(tuned(socket)?).await?;
        let (theirs, ours) = self.proofs(stream.get_mut().1)?;
        let checked = check(&mut stream, theirs).await;
        stream.write_all(&if checked.is_ok() { ours } else { Proof::default() }).await?;
        stream.flush().await?;
        checked.map(|()| Box::new(stream) as _)
    }

    pub async fn serve(self: Arc<Self>, node: Node, listener: TcpListener) {
        let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
        let last_complaint = Arc::new(parking_lot::Mutex::new((String::new(), Instant::now())));
        while let Ok(permit) = handshakes.clone().acquire_owned().await {
            let Ok((socket, from)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (gate, node, last_complaint) = (self.clone(), node.clone(), last_complaint.clone());
            tokio::spawn(async move {
                let linking =
                    timeout(HANDSHAKE_PATIENCE, async { node.accept(gate.admit(socket).await?).await });
                if let Err(error) = linking.await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                    // A refused peer dials again and again.
                    let (reason, mut last) = (error.to_string(), last_complaint.lock());
                    if last.0 != reason || last.1.elapsed() > COMPLAINT_INTERVAL {
                        tracing::warn!(peer = %from.ip(), "refused a peer: {reason}");
                        *last = (reason, Instant::now());
                    }
                }
                drop(permit);
            });
        }
    }
}

impl Dialer for Gate {
    fn dial<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        Box::pin(async move {
            let socket = tuned(TcpStream::connect(address).await?)?;
            let mut stream =
                self.connector.connect(ServerName::try_from(NAME).map_err(io::Error::other)?, socket).await?;
            let (ours, theirs) = self.proofs(stream.get_mut().1)?;
            stream.write_all(&ours).await?;
            stream.flush().await?;
            check(&mut stream, theirs).await.map(|()| Box::new(stream) as _)
        })
    }
}

fn tuned(socket: TcpStream) -> io::Result<BufReader<TcpStream>> {
    socket.set_nodelay(true)?;
    Ok(BufReader::with_capacity(READ_BYTES, socket))
}

async fn check(stream: &mut impl Stream, expected: Proof) -> io::Result<()> {
    let mut shown = Proof::default();
    stream.read_exact(&mut shown).await?;
    aws_lc_rs::constant_time::verify_slices_are_equal(&shown, &expected)
        .map_err(|_| io::Error::other("its cluster secret differs from this node's"))
}

/// The proof says who the peer is, so the certificate need not.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
