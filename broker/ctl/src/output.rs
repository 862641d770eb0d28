//! Tables and JSON. Clients choose names and bodies, so none reaches a terminal as a command.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::Value;
use tabwriter::TabWriter;

#[derive(clap::Args)]
pub struct Output {
    /// JSON has every field that the broker sent
    #[arg(long = "output", short = 'o', value_enum, default_value = "table")]
    pub format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

/// A heading, and the JSON pointer to its value in each item.
pub type Column = (&'static str, &'static str);

impl Output {
    pub fn list(&self, shown: &[Column], items: Vec<Value>) -> Result<String> {
        match self.format {
            Format::Table => columns(shown, &items),
            Format::Json => Ok(json(&items.into())),
        }
    }
}

fn columns(columns: &[Column], items: &[Value]) -> Result<String> {
    let heading = columns.iter().map(|&(heading, _)| heading.to_owned()).collect();
    let row = |item| columns.iter().map(|(_, pointer)| field(item, pointer)).collect();
    table([heading].into_iter().chain(items.iter().map(row)))
}

pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> Result<String> {
    let mut table = TabWriter::new(Vec::new());
    for row in rows {
        writeln!(table, "{}", row.iter().map(|cell| visible(cell)).collect::<Vec<_>>().join("\t"))?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

/// Never empty, so that `awk` can count columns. What the broker does not know is `-`, and not zero.
pub fn field(item: &Value, pointer: &str) -> String {
    match item.pointer(pointer).unwrap_or(&Value::Null) {
        Value::Null => "-".to_owned(),
        Value::Array(items) if items.is_empty() => "-".to_owned(),
        Value::Object(entries) if entries.is_empty() => "-".to_owned(),
        Value::String(text) if text.is_empty() => r#""""#.to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(|item| field(item, "")).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub fn visible(text: &str) -> String {
    escaped(text, |character| character.escape_default().to_string())
}

/// JSON itself escapes only the ASCII controls. The others can occur only in strings, where `\u` is exact.
pub fn json(value: &Value) -> String {
    escaped(&format!("{value:#}\n"), |character| match character {
        '\n' => "\n".to_owned(),
        _ => format!("\\u{:04x}", u32::from(character)),
    })
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        let breaks_or_reverses_line = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || breaks_or_reverses_line {
            escaped += &escape(character);
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_stays_in_its_cell_whatever_it_holds() {
        let items = [
            json!({"name": "é'\t\n\x1b", "ready": 12}),
            json!({"name": "\u{9b}\u{202e}"}),
            json!({"name": ""}),
        ];
        let text = columns(&[("NAME", "/name"), ("READY", "/ready")], &items).unwrap();
        let expected = [
            r#"NAME            READY"#,
            r#"é'\t\n\u{1b}    12"#,
            r#"\u{9b}\u{202e}  -"#,
            r#"""              -"#,
        ];
        assert_eq!(text.lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn json_keeps_names_exact_and_harmless() {
        let value = json!({"\u{9b}": "\\\u{7f}\n\x1b\u{202e}\""});
        let text = super::json(&value);
        assert!(text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)), "{text:?}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
