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
    let status = |from, user, password: &str| {
        Http::new(http).from(source(from)).login(user, password).get("/api/whoami").0
    };
    let guess_over_amqp = || {
        let mut wire = Wire::connect_from(source(0), amqp);
        wire.authenticate(&Login { response: unique("\0app\0guess").as_bytes(), ..Login::GUEST });
        wire.expect(ConnectionClose::ID).closed().unwrap()
    };

    // Ten are free, and each further one takes a second.
    let started = Instant::now();
    for _ in 0..6 {
        assert_eq!(status(0, "app", &unique("guess")), 401);
        guess_over_amqp().assert(403, "Login was refused");
    }
    assert!(started.elapsed() > Duration::from_millis(1900), "{:?}", started.elapsed());

    thread::scope(|scope| {
        let over_http = [(); 20].map(|()| scope.spawn(|| status(0, "app", &unique("guess"))));
        let over_amqp = [(); 20].map(|()| scope.spawn(guess_over_amqp));
        assert_eq!([status(1, "app", "secret"), status(0, "guest", "guest")], [200; 2]);
        assert!(over_http.map(|guess| guess.join().unwrap()).contains(&429));
        assert!(
            over_amqp.map(|guess| guess.join().unwrap()).iter().any(|it| it.text.contains("too many failed"))
        );
    });
    assert_eq!(status(0, "app", "secret"), 200);

    // Many clients with one old password are answered late, and leave the turns to the new one.
    assert_eq!(status(2, "app", "old"), 401);
    let started = Instant::now();
    thread::scope(|scope| {
        let old = [(); 30].map(|()| scope.spawn(|| status(2, "app", "old")));
        assert_eq!(old.map(|client| client.join().unwrap()), [401; 30]);
    });
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert_eq!(status(2, "app", "secret"), 200);
}
