//! `leveretctl` against a real broker. Build it first: `cargo build --bin leveretctl`.

mod backup;
mod cluster;
mod definitions;
mod messages;
mod running;

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};

use leveret_tests::Broker;
use serde_json::Value;

/// The tool, with the broker's ports in its environment and nothing else.
fn command(broker: &Broker, arguments: &[&str]) -> Command {
    let program = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("leveretctl");
    assert!(program.exists(), "{} is missing: run `cargo build --bin leveretctl`", program.display());
    let mut command = Command::new(program);
    command.args(arguments).env_clear();
    command.env("LEVERET_URL", format!("http://{}", broker.address("http")));
    command.env("LEVERET_AMQP_ADDRESS", broker.address("amqp").to_string());
    command
}

/// Its standard output if it succeeds, or else its standard error.
fn outcome(command: &mut Command, input: &[u8]) -> Result<String, String> {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let [printed, complaint] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if !output.status.success() {
        return Err(complaint);
    }
    assert_eq!(complaint, "", "progress is drawn only on a terminal");
    Ok(printed)
}

#[track_caller]
fn run(broker: &Broker, arguments: &[&str]) -> String {
    outcome(&mut command(broker, arguments), b"").unwrap()
}

#[track_caller]
fn run_json(broker: &Broker, arguments: &[&str]) -> Value {
    serde_json::from_str(&run(broker, &[arguments, &["-o", "json"]].concat())).unwrap()
}

#[track_caller]
fn assert_fails(broker: &Broker, arguments: &[&str], cause: &str) {
    let complaint = outcome(&mut command(broker, arguments), b"").unwrap_err();
    assert!(complaint.contains(cause), "{complaint}");
}

/// Whether a line of the table starts with these cells.
fn has_row(table: &str, cells: &[&str]) -> bool {
    table.lines().any(|line| line.split_whitespace().take(cells.len()).eq(cells.iter().copied()))
}
