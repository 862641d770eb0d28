//! RabbitMQ's definitions, and the manifests of its operators and of KEDA, as Leveret resources.
//!
//! `export` and `manifests` read documents into one `source`. From that `topology`, `policies`,
//! `users`, `shovels`, `keda` and `cluster` fill a `plan` with resources, and with a note for all that they
//! leave out. What the broker would accept is not decided here: `model` asks the broker's own catalog.

mod cluster;
mod export;
mod keda;
mod manifests;
mod model;
mod names;
mod plan;
mod policies;
mod queues;
mod shovels;
mod source;
#[cfg(test)]
mod tests;
mod topology;
mod users;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use self::plan::Plan;
use self::source::Source;
use crate::api::Api;
use crate::{input, progress};

const MAX_YAML_NODES: usize = 20_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Definitions exports and Kubernetes manifests, as JSON or YAML; - is standard input
    #[arg(required_unless_present = "live")]
    files: Vec<PathBuf>,
    /// Also read the definitions of the RabbitMQ at --url
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args, Default)]
struct Options {
    /// The new Cluster's name [default: RabbitMQ's, followed by -leveret]
    #[arg(long)]
    cluster: Option<String>,
    /// The new Cluster's namespace [default: RabbitMQ's, if the manifests tell]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The RabbitmqCluster to convert, as NAME or NAMESPACE/NAME, if the manifests name several
    #[arg(long)]
    from: Option<String>,
    /// The vhost of an export that names none
    #[arg(long)]
    vhost: Option<String>,
    /// Also print a Shovel for each queue, which empties it on the RabbitMQ whose `uri` is in this Secret
    #[arg(long, value_name = "SECRET")]
    backlog_from: Option<String>,
}

/// A document, and the name of its file.
type Document = (String, Value);

impl Arguments {
    pub fn run(self, api: impl FnOnce() -> Result<Api>) -> Result<String> {
        let (text, notes) = progress::spinning("Converting", || {
            let mut documents = Vec::new();
            for file in &self.files {
                documents.extend(parse(&input::name(file), &input::text(file)?)?);
            }
            if self.live {
                documents.push(("the broker's definitions".to_owned(), api()?.get(&["definitions"])?));
            }
            let plan = convert(documents, &self.options)?;
            anyhow::Ok((plan.to_yaml()?, plan.notes.len()))
        })?;
        if notes > 0 {
            eprintln!(
                "leveretctl: read the notes at the end of the output before you apply it (notes: {notes})"
            );
        }
        Ok(text)
    }
}

fn parse(file: &str, text: &str) -> Result<Vec<Document>> {
    let documents: Vec<Value> = if text.trim_start().starts_with(['{', '[']) {
        let values = serde_json::Deserializer::from_str(text).into_iter();
        values.collect::<Result<_, _>>().with_context(|| format!("{file} is not JSON"))?
    } else {
        let budget = serde_saphyr::budget! {
            max_documents: MAX_YAML_NODES, max_nodes: MAX_YAML_NODES, max_events: 2 * MAX_YAML_NODES,
        };
        // A snippet could show a Secret.
        let options = serde_saphyr::options! { budget: budget, with_snippet: false };
        serde_saphyr::from_multiple_with_options(text, options)
            .with_context(|| format!("{file} is not YAML"))?
    };
    let documents = documents.into_iter().flat_map(|mut document| match document.get_mut("items") {
        Some(Value::Array(items)) => std::mem::take(items),
        _ => vec![document],
    });
    Ok(documents.map(|document| (file.to_owned(), document)).collect())
}

fn convert(documents: Vec<Document>, options: &Options) -> Result<Plan> {
    let (manifests, exports): (Vec<_>, _) =
        documents.into_iter().partition(|(_, document)| document.get("kind").is_some());
    let mut source = Source::default();
    // Manifests come first, so that an object that both have keeps its resource's name and namespace.
    manifests::read(manifests, options.from.as_deref(), &mut source)?;
    for (file, export) in exports {
        export::read(export, options.vhost.as_deref(), &mut source)
            .with_context(|| format!("cannot read {file}"))?;
    }
    if source.is_empty() {
        bail!("the input holds no definitions of RabbitMQ, and no manifest of its operators or of KEDA");
    }

    let mut plan = Plan::new(cluster::identify(&source, options)?, source.notes);
    let mut models = model::Models::default();
    policies::convert(source.policies, &mut models, &mut plan);
    queues::convert(source.queues, &source.vhosts, &mut models, &mut plan);
    topology::convert_vhosts(source.vhosts, &mut plan);
    topology::convert_exchanges(source.exchanges, &mut models.after, &mut plan);
    topology::convert_bindings(source.bindings, &mut plan);
    users::convert(source.users, source.permissions, &mut plan);
    shovels::convert(source.shovels, &mut plan);
    options.backlog_from.iter().for_each(|secret| shovels::fetch_backlogs(secret, &mut plan));
    source.scaled_objects.into_iter().try_for_each(|scaled| keda::convert(scaled, &mut plan))?;
    cluster::convert(source.cluster_spec, &mut plan)?;
    Ok(plan)
}
