use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::broker::forward;
use crate::commands::run;
use crate::namespace::Namespace;

/// A certificate and its key. It signs itself, so it is also its own authority.
async fn certificate(namespace: &Namespace, name: &str) -> [String; 2] {
    let [certificate, key] =
        ["crt", "key"].map(|end| format!("{}/{}-{name}.{end}", env!("CARGO_TARGET_TMPDIR"), namespace.name));
    std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let request = format!(
        "req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 \
         -addext basicConstraints=CA:FALSE"
    );
    run("openssl", &request.split(' ').chain(["-out", &certificate, "-keyout", &key]).collect::<Vec<_>>())
        .await;
    [certificate, key]
}

/// Whether a client with these options of `openssl s_client` may open the vhost `/` without a password.
async fn logs_in(namespace: &Namespace, options: &[&str]) -> bool {
    const OPEN_OK: &[u8] = b"\0\x0a\0\x29";
    let start_ok = &b"\0\x0a\0\x0b\0\0\0\0\x08EXTERNAL\0\0\0\0\x05en_US"[..];
    let tune_ok = b"\0\x0a\0\x1f\0\x01\0\0\x10\0\0\0";
    let (open, close) = (b"\0\x0a\0\x28\x01/\0\0", b"\0\x0a\0\x32\0\xc8\0\0\0\0\0");
    let frame = |method: &[u8]| [&[1, 0, 0, 0, 0, 0, method.len() as u8], method, &[0xce]].concat();
    let said = [b"AMQP\0\0\x09\x01".to_vec(), [start_ok, tune_ok, open, close].map(frame).concat()].concat();

    let (_forward, address) = forward(&namespace.name, "service/shop", 5671).await.unwrap();
    let mut client = Command::new("openssl");
    client.args(["s_client", "-quiet", "-connect", &address]).args(options).kill_on_drop(true);
    let mut client =
        client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    client.stdin.take().unwrap().write_all(&said).await.unwrap();
    client.wait_with_output().await.unwrap().stdout.windows(OPEN_OK.len()).any(|bytes| bytes == OPEN_OK)
}

#[tokio::test]
async fn tls_comes_from_a_secret_and_the_service_from_the_spec() {
    let namespace = Namespace::new("tls").await;
    let spec = "tls: {secretName: shop-tls}, service: {type: NodePort, annotations: {team: red}}";
    namespace.put("Cluster", "shop", spec).await;
    namespace.reaches("lvc/shop", "CertificateNotFound").await;
    let [certificate, key] = certificate(&namespace, "shop").await;
    namespace.kubectl(&["create", "secret", "tls", "shop-tls", "--cert", &certificate, "--key", &key]).await;
    namespace.reaches("lvc/shop", "Available").await;
    let shown = "{.spec.type} {.metadata.annotations.team} {.spec.ports[*].port}";
    assert_eq!(namespace.get("service/shop-external", shown).await, "NodePort red 5671 15671");
    for port in [5671, 15671] {
        let (_forward, address) = forward(&namespace.name, "service/shop-external", port).await.unwrap();
        let handshake = ["s_client", "-connect", &address, "-CAfile", &certificate, "-verify_return_error"];
        assert!(run("openssl", &handshake).await.contains("Verification: OK"));
    }
    namespace.put("Cluster", "shop", "tls: {secretName: shop-tls}, service: {type: ClusterIP}").await;
    namespace.becomes("service/shop-external", "{.metadata.name}", "").await;
}

#[tokio::test]
async fn only_a_certificate_from_the_secrets_authority_logs_a_client_in() {
    let namespace = Namespace::new("certificates").await;
    let [own, own_key] = certificate(&namespace, "shop").await;
    let [app, app_key] = certificate(&namespace, "app").await;
    let [other, other_key] = certificate(&namespace, "default_user").await;
    let files = [("tls.crt", &own), ("tls.key", &own_key), ("ca.crt", &app)];
    let [first, second, third] = files.map(|(key, file)| format!("--from-file={key}={file}"));
    namespace.kubectl(&["create", "secret", "generic", "shop-tls", &first, &second, &third]).await;
    namespace.put("Cluster", "shop", "tls: {secretName: shop-tls, clientCertificates: Required}").await;
    namespace.put("User", "app", "permissions: [{vhost: /}]").await;
    namespace.all_ready().await;

    assert!(logs_in(&namespace, &["-cert", &app, "-key", &app_key]).await);
    assert!(!logs_in(&namespace, &["-cert", &other, "-key", &other_key]).await);
    assert!(!logs_in(&namespace, &[]).await);
}
