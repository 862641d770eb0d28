//! Failed logins are slowed, and keep no one else out.

use std::thread;
use std::time::{Duration, Instant};

use leveret_amqp::method::*;
use leveret_tests::*;

use super::table::source;

#[test]
fn guesses_wait_their_turn_on_both_ports_while_others_get_in() {
    let broker = Broker::start();
    broker.api().set("/api/users/app", serde_json::json!({"password": "secret", "tags": "management"}));
    let (http, amqp) = (broker.address("http"), broker.address("amqp"));
    let status =
        |from, user, password| Http::new(http).from(source(from)).login(user, password).get("/api/whoami").0;
    let guess_over_amqp = || {
        let mut wire = Wire::connect_from(source(0), amqp);
        wire.authenticate(&Login { response: b"\0app\0wrong", ..Login::GUEST });
        wire.expect(ConnectionClose::ID).closed().unwrap()
    };

    // Ten are free, and each further one takes a second.
    let started = Instant::now();
    for _ in 0..6 {
        assert_eq!(status(0, "app", "wrong"), 401);
        guess_over_amqp().assert(403, "Login was refused");
    }
    assert!(started.elapsed() > Duration::from_millis(1900), "{:?}", started.elapsed());

    thread::scope(|scope| {
        let over_http = [(); 20].map(|()| scope.spawn(|| status(0, "app", "wrong")));
        let over_amqp = [(); 20].map(|()| scope.spawn(guess_over_amqp));
        assert_eq!([status(1, "app", "secret"), status(0, "guest", "guest")], [200; 2]);
        assert!(over_http.map(|guess| guess.join().unwrap()).contains(&429));
        assert!(
            over_amqp.map(|guess| guess.join().unwrap()).iter().any(|it| it.text.contains("too many failed"))
        );
    });
    assert_eq!(status(0, "app", "secret"), 200);
}
