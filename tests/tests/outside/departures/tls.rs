//! TLS, client certificates and renewal.

use std::fs;

use leveret_amqp::PROTOCOL_HEADER;
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

const EXTERNAL: Login = Login { mechanism: "EXTERNAL", response: b"", ..Login::GUEST };

/// Its `ca.crt` is its own authority, as in a Secret from cert-manager.
fn secure_broker(flags: &[&str]) -> (Broker, Authority) {
    let (mut broker, authority) = (Broker::stopped(), Authority::new("first"));
    authority.issue("broker").install(&broker.path("tls"));
    fs::write(broker.path("tls/ca.crt"), authority.pem()).unwrap();
    broker.set("--tls-dir", broker.path("tls").display());
    broker.set("--amqps-listen", "127.0.0.1:0");
    broker.set("--https-listen", "127.0.0.1:0");
    broker.flags.extend(flags.iter().map(|flag| flag.to_string()));
    broker.resume();
    (broker, authority)
}

fn tunnel(broker: &Broker, authority: &Authority, identity: Option<&Identity>) -> std::net::SocketAddr {
    Tunnel::open(broker.address("amqps"), authority, identity).unwrap().address
}

fn assert_turned_away(address: std::net::SocketAddr) {
    let mut wire = Wire::connect(address);
    let _ = wire.write(&PROTOCOL_HEADER);
    assert_eq!(wire.read_to_hangup(), b"");
}

#[test]
fn small_and_large_messages_and_the_http_api_go_over_tls() {
    let (broker, authority) = secure_broker(&[]);
    let queue = broker.client().queue(json!({}));
    let mut wire = Wire::open(tunnel(&broker, &authority, None), &Login::GUEST);
    wire.consume(&queue);
    for body in [vec![1], vec![2; 3 << 20]] {
        wire.publish(&queue, &body);
        assert!(wire.receive().body == body);
    }
    let https = Tunnel::open(broker.address("https"), &authority, None).unwrap();
    assert_eq!(Http::new(https.address).login("guest", "guest").get("/api/whoami").1["name"], "guest");
}

#[test]
fn no_certificate_logs_anyone_in_unless_the_broker_is_told_so() {
    let (broker, authority) = secure_broker(&[]);
    broker.api().add_user("billing", [".*"; 3]);
    let mut wire = Wire::connect(tunnel(&broker, &authority, Some(&authority.issue("billing"))));
    wire.authenticate(&EXTERNAL);
    wire.connection_closed().assert(503, "EXTERNAL");
}

#[test]
fn client_certificates_without_an_authority_stop_the_start() {
    let mut broker = Broker::stopped();
    Authority::new("first").issue("broker").install(&broker.path("tls"));
    broker.set("--tls-client-certificates", "optional");
    for missing in ["--tls-dir", "ca.crt"] {
        broker.spawn();
        assert!(!broker.await_exit().success());
        assert!(broker.log().contains(missing), "{}", broker.log());
        broker.set("--tls-dir", broker.path("tls").display());
    }
}

#[test]
fn a_certificate_logs_in_the_user_that_it_names_and_nobody_else() {
    let (broker, authority) = secure_broker(&["--tls-client-certificates=optional"]);
    broker.api().add_user("billing", [".*"; 3]);
    let _billing = Wire::open(tunnel(&broker, &authority, Some(&authority.issue("billing"))), &EXTERNAL);
    assert_eq!(broker.api().get("/api/connections").1[0]["user"], "billing");

    for (identity, code) in
        [(Some(authority.issue("nobody")), 403), (Some(authority.issue("guest")), 403), (None, 503)]
    {
        let mut wire = Wire::connect(tunnel(&broker, &authority, identity.as_ref()));
        wire.authenticate(&EXTERNAL);
        wire.connection_closed().assert(code, "EXTERNAL");
    }
    assert_turned_away(tunnel(&broker, &authority, Some(&Authority::new("first").issue("billing"))));
}

#[test]
fn a_certificate_can_be_required() {
    let (broker, authority) = secure_broker(&["--tls-client-certificates=required"]);
    assert_turned_away(tunnel(&broker, &authority, None));
    Wire::open(tunnel(&broker, &authority, Some(&authority.issue("anyone"))), &Login::GUEST);
}

#[test]
fn new_certificates_are_picked_up_broken_ones_are_not_and_connections_stay() {
    let (broker, first) = secure_broker(&[]);
    let mut wire = Wire::open(tunnel(&broker, &first, None), &Login::GUEST);
    fs::write(broker.path("tls/tls.key"), "half written").unwrap();
    eventually("a complaint", || broker.log().contains("tls.key holds no PEM private key").then_some(()));
    tunnel(&broker, &first, None);

    let second = Authority::new("second");
    second.issue("broker").install(&broker.path("tls"));
    for protocol in ["amqps", "https"] {
        eventually("the new certificate", || Tunnel::open(broker.address(protocol), &second, None).ok());
    }
    assert!(Tunnel::open(broker.address("amqps"), &first, None).is_err());
    wire.call(BasicQos::default(), BasicQosOk::ID);
}

#[test]
fn a_key_that_does_not_match_stops_the_start_and_is_named() {
    let (mut broker, authority) = (Broker::stopped(), Authority::new("first"));
    authority.issue("broker").install(&broker.path("tls"));
    fs::write(broker.path("tls/tls.crt"), authority.pem()).unwrap();
    broker.set("--tls-dir", broker.path("tls").display());
    broker.set("--amqps-listen", "127.0.0.1:0");
    broker.spawn();
    assert!(!broker.await_exit().success());
    assert!(broker.log().contains("tls.key does not go with tls.crt"), "{}", broker.log());
}
