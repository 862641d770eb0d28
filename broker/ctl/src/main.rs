//! `leveretctl`, the admin tool. Each subcommand has a file, and returns the text to print.
//!
//! `api` asks the broker, as the user that `credentials` chooses. `output` keeps what clients wrote
//! from acting on the terminal, and `progress` shows that long work goes on.

mod api;
mod backup;
mod browse;
mod credentials;
mod definitions;
mod get;
mod inject;
mod input;
mod list;
mod migrate;
mod output;
mod perf;
mod private_file;
mod progress;
mod publish;
mod retire;
mod status;

use std::process::ExitCode;

use anyhow::Result;
use api::Api;
use clap::{CommandFactory, Parser, Subcommand};
use credentials::Login;
use output::Output;

/// Inspect and run a Leveret cluster
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Connection")]
    connection: Connection,
}

#[derive(clap::Args)]
struct Connection {
    /// The HTTP listener of any node
    #[arg(long, global = true, env = "LEVERET_URL", default_value = "http://127.0.0.1:15672")]
    url: String,
    /// The authorities to trust for an https URL, in place of the public ones
    #[arg(long, global = true, env = "LEVERET_CA_FILE", value_name = "FILE")]
    ca_file: Option<std::path::PathBuf>,
    #[command(flatten)]
    login: Login,
}

#[derive(Subcommand)]
enum Command {
    /// Show the cluster's totals and nodes
    Status(Output),
    /// List queues, exchanges, connections and other objects
    List(list::Arguments),
    /// Publish one message, and fail unless a queue takes it
    Publish(publish::Arguments),
    /// Show the first messages of a queue, and put them back
    Get(get::Arguments),
    /// Show waiting messages and their tickets, without disturbing the queue
    Browse(browse::Browse),
    /// Delete chosen messages
    Remove(browse::Choice),
    /// Send dead letters back to the queues that they died in
    Redrive(browse::Choice),
    /// Delete the waiting messages of a queue
    Purge {
        /// The queue's name
        queue: String,
        /// The queue's vhost
        #[arg(long, default_value = "/")]
        vhost: String,
    },
    /// Export or import vhosts, users, policies and topology, in RabbitMQ's format
    #[command(subcommand)]
    Definitions(definitions::Command),
    /// Save the definitions and the messages to an archive, without consuming them
    Backup(backup::Backup),
    /// Check an archive, and bring back what it holds
    Restore(backup::Restore),
    /// Move all that a node holds to the others, and take it out of the cluster
    Retire(retire::Arguments),
    /// Print Leveret resources for what a RabbitMQ has, and list what has no equivalent
    Migrate(migrate::Arguments),
    /// Print a manifest with the sidecar added to its workloads
    Inject(inject::Arguments),
    /// Measure a broker, and check it for loss, duplicates and order
    ///
    /// The run declares queues of its own, named perf-*, and deletes them unless it is interrupted.
    Perf(perf::Arguments),
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    match execute(Arguments::parse()).and_then(|text| output::print(&text)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("leveretctl: {}", output::visible(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn execute(
    Arguments { command, connection: Connection { url, ca_file, login } }: Arguments,
) -> Result<String> {
    let api = || Api::new(&url, ca_file.as_deref(), login.credentials()?);
    match command {
        Command::Status(Output { format }) => status::run(&api()?, format),
        Command::List(arguments) => arguments.run(&api()?),
        Command::Publish(arguments) => arguments.run(&api()?),
        Command::Get(arguments) => arguments.run(&api()?),
        Command::Browse(arguments) => arguments.run(&api()?),
        Command::Remove(choice) => choice.remove(&api()?),
        Command::Redrive(choice) => choice.redrive(&api()?),
        Command::Purge { queue, vhost } => {
            let api = api()?;
            progress::spinning("Purging", || api.delete(&["queues", &vhost, &queue, "contents"]))?;
            Ok(format!("Purged {queue:?}.\n"))
        }
        Command::Definitions(command) => command.run(&api()?),
        Command::Retire(arguments) => arguments.run(&api()?),
        Command::Migrate(arguments) => arguments.run(api),
        Command::Backup(arguments) => arguments.run(&api()?),
        Command::Restore(arguments) => arguments.run(api),
        Command::Inject(arguments) => arguments.run(),
        Command::Perf(arguments) => arguments.run(login.credentials()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "leveretctl", &mut script);
            Ok(String::from_utf8(script)?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_collide() {
        Arguments::command().debug_assert();
    }
}
