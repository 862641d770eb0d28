use std::fs;
use std::os::unix::fs::PermissionsExt;

use leveret_tests::Broker;
use serde_json::{Value, json};

use super::{assert_fails, command, outcome, run, run_json};

const SAMPLE: &str = include_str!("definitions.json");

fn import(broker: &Broker, file: &[u8]) -> Result<String, String> {
    outcome(&mut command(broker, &["definitions", "import", "-"]), file)
}

#[test]
fn an_export_makes_another_broker_the_same() {
    let (first, second) = (Broker::start(), Broker::start());
    assert!(import(&first, SAMPLE.as_bytes()).unwrap().ends_with("exchanges: 1, queues: 1, bindings: 1.\n"));
    let file = first.path("export.json");
    run(&first, &["definitions", "export", file.to_str().unwrap()]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    run(&second, &["definitions", "import", file.to_str().unwrap()]);

    let [before, after] = [fs::read_to_string(&file).unwrap(), run(&second, &["definitions", "export"])]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap());
    for section in ["vhosts", "users", "permissions", "policies", "exchanges", "queues", "bindings"] {
        assert_eq!(before[section], after[section]);
    }
    assert_eq!(second.api().login("zoë", "test12").get("/api/whoami").0, 200);
}

#[test]
fn one_vhosts_export_can_go_into_another() {
    let broker = Broker::start();
    import(&broker, SAMPLE.as_bytes()).unwrap();
    let export = run(&broker, &["definitions", "export", "--vhost", "shop"]);
    outcome(&mut command(&broker, &["definitions", "import", "-", "--vhost", "/"]), export.as_bytes())
        .unwrap();
    assert_eq!(run_json(&broker, &["list", "queues", "--vhost", "/"])[0]["name"], "büro");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let marked = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    for file in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        let broker = Broker::start();
        import(&broker, &file).unwrap();
        assert_eq!(run_json(&broker, &["list", "queues"])[0]["name"], "büro");
    }
}

#[test]
fn a_file_that_cannot_be_read_rightly_is_refused_with_the_cause() {
    let broker = Broker::start();
    let latin_1: Vec<_> = SAMPLE.chars().map(|character| character as u8).collect();
    let cases: [(&[u8], _); 4] = [
        (&latin_1, "save it as UTF-8"),
        (b"{\n\"queues\": [,]}", "line 2"),
        (br#"{"kind": "Queue"}"#, "holds no definitions"),
        (br#"{"queues": [{"vhost": "absent", "name": "a", "durable": true}]}"#, "absent"),
    ];
    for (file, cause) in cases {
        let complaint = import(&broker, file).unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
    }
    assert_fails(&broker, &["definitions", "import", "absent.json"], "cannot read absent.json");
    assert_eq!(run_json(&broker, &["list", "queues"]), json!([]));
}

#[test]
fn migrate_prints_the_same_from_a_live_broker_as_from_its_export() {
    let broker = Broker::start();
    import(&broker, SAMPLE.as_bytes()).unwrap();
    let export = run(&broker, &["definitions", "export"]);
    fs::write(broker.path("export.json"), export).unwrap();
    let printed = |source: &str| {
        String::from_utf8(command(&broker, &["migrate", source]).output().unwrap().stdout).unwrap()
    };
    let live = printed("--live");
    assert!(
        live.contains("name: büro")
            && live.contains("messageTTL: 1m")
            && live.contains("# NOTE user \"guest\""),
        "{live}"
    );
    assert_eq!(live, printed(broker.path("export.json").to_str().unwrap()));
}
