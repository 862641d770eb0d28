//! Where each node of a YAML or JSON text lies, so that something can be added and every other byte kept.

use anyhow::{Context, Result, bail, ensure};
use granit_parser::{Event, Parser, StructureStyle};
use serde_json::Value;

const MAX_DEPTH: usize = 128;

#[derive(Default)]
pub struct Node {
    start: usize,
    end: usize,
    is_flow: bool,
    shape: Shape,
    /// Of a mapping: keys and values by turns.
    pub children: Vec<Node>,
}

#[derive(Default, PartialEq)]
enum Shape {
    #[default]
    Alias,
    Scalar(String),
    List,
    Mapping,
}

/// Bytes to take out, and what to put in their place.
pub type Edit = (std::ops::Range<usize>, String);

/// The root of each document.
pub fn parse(text: &str) -> Result<Vec<Node>> {
    let mut open = vec![Node::default()];
    for event in Parser::new_from_str(text) {
        let (event, span) = event?;
        let range = span.byte_range().unwrap_or_default();
        let node = |shape, is_flow| Node {
            start: range.start,
            end: range.end,
            is_flow,
            shape,
            children: Vec::new(),
        };
        let whole = match event {
            Event::Scalar(value, ..) => node(Shape::Scalar(value.into_owned()), false),
            Event::Alias(_) => node(Shape::Alias, false),
            Event::SequenceEnd | Event::MappingEnd => open.pop().expect("it was opened"),
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                ensure!(open.len() < MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
                let shape =
                    if matches!(event, Event::SequenceStart(..)) { Shape::List } else { Shape::Mapping };
                open.push(node(shape, style == StructureStyle::Flow));
                continue;
            }
            _ => continue,
        };
        open.last_mut().expect("the stream stays open").children.push(whole);
    }
    Ok(open.swap_remove(0).children)
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Shape::Scalar(text) = &self.shape { Some(text) } else { None }
    }

    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |node, key| Some(&node.entry(key)?[1]))
    }

    fn entry(&self, key: &str) -> Option<&[Self]> {
        self.children
            .chunks_exact(2)
            .filter(|_| self.shape == Shape::Mapping)
            .find(|pair| pair[0].text() == Some(key))
    }

    /// Makes `item` the first of the list under `key`. If there is no such key, it goes before `neighbour`.
    pub fn prepend(&self, text: &str, key: &str, neighbour: &str, item: &Value) -> Result<Edit> {
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let indented = |at: usize, lines: &str| {
            let column = text[..at].rsplit('\n').next().unwrap_or_default().chars().count();
            (at..at, lines.replace('\n', &format!("{line_end}{}", " ".repeat(column))))
        };
        let block = serde_saphyr::to_string(&[item])?;
        let Some([name, list]) = self.entry(key) else {
            let at = self.entry(neighbour).with_context(|| format!("it has no {neighbour}"))?[0].start;
            return Ok(match self.is_flow {
                true => (at..at, format!("\"{key}\": [{item}], ")),
                false => indented(at, &format!("{key}:\n{block}")),
            });
        };
        Ok(match (&list.shape, list.children.first()) {
            (Shape::List, Some(first)) if !list.is_flow => {
                let after_key = &text[name.end..first.start];
                let mut lines = after_key.split_inclusive('\n');
                let before: usize =
                    lines.by_ref().take_while(|line| !line.trim_start().starts_with('-')).map(str::len).sum();
                indented(name.end + before + after_key[before..].find('-').unwrap_or(0), &block)
            }
            (Shape::List, first) => {
                (list.start + 1..list.start + 1, format!("{item}{}", if first.is_some() { ", " } else { "" }))
            }
            (Shape::Scalar(_), _) => {
                let colon = name.end + text[name.end..].find(':').unwrap_or(0) + 1;
                let is_spelled =
                    matches!(text.get(list.start..list.end), Some("null" | "Null" | "NULL" | "~"));
                (colon..if is_spelled { list.end } else { colon }, format!(" [{item}]"))
            }
            _ => bail!("its {key} is no plain list"),
        })
    }
}
