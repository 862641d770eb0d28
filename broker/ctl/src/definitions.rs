use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::api::Api;
use crate::{input, output, private_file, progress};

pub const SECTIONS: [&str; 8] =
    ["vhosts", "users", "permissions", "parameters", "policies", "exchanges", "queues", "bindings"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the definitions, which hold password hashes, to a file
    Export {
        /// The file, or - for standard output
        #[arg(default_value = "-")]
        file: PathBuf,
        /// Only this vhost's topology and policies
        #[arg(long)]
        vhost: Option<String>,
    },
    /// Add the definitions in a file to those that the cluster has
    Import {
        /// The file, or - for standard input
        file: PathBuf,
        /// The vhost that takes an export of a single vhost
        #[arg(long)]
        vhost: Option<String>,
    },
}

impl Command {
    pub fn run(self, api: &Api) -> Result<String> {
        let (Self::Export { file, vhost } | Self::Import { file, vhost }) = &self;
        let path: Vec<_> = ["definitions"].into_iter().chain(vhost.as_deref()).collect();
        match self {
            Self::Export { .. } => export(api, &path, file),
            Self::Import { .. } => import(api, &path, file),
        }
    }
}

fn export(api: &Api, path: &[&str], file: &Path) -> Result<String> {
    let definitions = progress::spinning("Exporting", || api.get(path))?;
    let text = output::json(&definitions);
    if file == "-" {
        return Ok(text);
    }
    private_file::write(file, |mut private| {
        private.write_all(text.as_bytes()).with_context(|| format!("cannot write {}", file.display()))
    })?;
    Ok(format!("Exported {}.\n", contents(&definitions).unwrap_or("nothing".to_owned())))
}

fn import(api: &Api, path: &[&str], file: &Path) -> Result<String> {
    let (text, name) = (input::text(file)?, input::name(file));
    let definitions: Value = serde_json::from_str(&text).with_context(|| format!("{name} is not JSON"))?;
    let has_section = SECTIONS.iter().any(|section| definitions.get(section).is_some());
    ensure!(has_section, "{name} holds no definitions: it has none of {}", SECTIONS.join(", "));
    let imported = progress::spinning("Importing", || api.post(path, text));
    imported.with_context(|| format!("cannot import {name}"))?;
    Ok(format!("Imported {}.\n", contents(&definitions).unwrap_or("nothing".to_owned())))
}

/// Such as `exchanges: 1, queues: 20`.
fn contents(definitions: &Value) -> Option<String> {
    let counts = SECTIONS.iter().filter_map(|section| {
        let items = definitions[section].as_array().filter(|items| !items.is_empty())?;
        Some(format!("{section}: {}", items.len()))
    });
    counts.reduce(|all, count| format!("{all}, {count}"))
}
