//! Lists: filtered by name, sorted, cut to a page and to columns. Only what is sent is rendered.

use std::cmp::Ordering;

use regex_lite::RegexBuilder;
use serde_json::Value;

use super::answer::{json, json_bytes};
use super::{Answer, Problem, Request};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 500;
const MAX_REGEX_BYTES: usize = 64 << 10;
/// A long list gives way to AMQP connections after this many rows.
const ROWS_PER_TURN: usize = 128;

pub trait Row: Sync {
    fn name(&self) -> &str;

    fn render(&self) -> Value;

    /// The field at a dotted path.
    fn field(&self, path: &str) -> Value {
        dig(&self.render(), path).clone()
    }
}

impl Row for Value {
    fn name(&self) -> &str {
        self["name"].as_str().unwrap_or_default()
    }

    fn render(&self) -> Value {
        self.clone()
    }

    fn field(&self, path: &str) -> Value {
        dig(self, path).clone()
    }
}

/// The rows that a request asks for.
pub struct Selection {
    pub indices: Vec<usize>,
    /// The fields beside `items`, if a page was asked for.
    envelope: Option<String>,
}

pub async fn answer<R: Row>(request: &Request, rows: Vec<R>) -> Answer {
    let rows = erased(&rows);
    select(request, &rows)?.answer(request, &rows).await
}

/// One object, with the columns asked for.
pub fn one(request: &Request, object: Value) -> Answer {
    json(&with_columns(object, request.query("columns")))
}

pub fn erased<R: Row>(rows: &[R]) -> Vec<&dyn Row> {
    rows.iter().map(|row| row as &dyn Row).collect()
}

pub fn select(request: &Request, rows: &[&dyn Row]) -> Result<Selection, Problem> {
    let mut indices = filtered(request, rows)?;
    if let Some(path) = request.query("sort").filter(|path| !path.is_empty()) {
        let mut keyed: Vec<_> = indices.iter().map(|&index| (rows[index].field(path), index)).collect();
        keyed.sort_by(|(left, _), (right, _)| compare(left, right));
        indices = keyed.into_iter().map(|(_, index)| index).collect();
    }
    if request.flag("sort_reverse")? {
        indices.reverse();
    }
    let Some(page) = request.number("page", usize::MAX)? else {
        return Ok(Selection { indices, envelope: None });
    };
    let page_size = request.number("page_size", MAX_PAGE_SIZE)?.unwrap_or(DEFAULT_PAGE_SIZE);
    let (total_count, filtered_count) = (rows.len(), indices.len());
    let page_count = filtered_count.div_ceil(page_size);
    if page > page_count.max(1) {
        return Err(Problem::bad_request(format!("page {page} is out of range: there are {page_count}")));
    }
    let indices: Vec<_> = indices.into_iter().skip((page - 1) * page_size).take(page_size).collect();
    let envelope = format!(
        r#"{{"total_count":{total_count},"filtered_count":{filtered_count},"item_count":{},"page":{page},"page_size":{page_size},"page_count":{page_count},"items":"#,
        indices.len()
    );
    Ok(Selection { indices, envelope: Some(envelope) })
}

impl Selection {
    pub async fn answer(self, request: &Request, rows: &[&dyn Row]) -> Answer {
        let mut body = Vec::from(self.envelope.as_deref().unwrap_or_default());
        let columns = request.query("columns");
        write_array(&mut body, self.indices.iter().map(|&index| with_columns(rows[index].render(), columns)))
            .await;
        body.extend(self.envelope.map(|_| b'}'));
        Ok(json_bytes(body))
    }
}

pub async fn write_array(body: &mut Vec<u8>, items: impl Iterator<Item = Value>) {
    body.push(b'[');
    for (position, item) in items.enumerate() {
        body.extend((position > 0).then_some(b','));
        serde_json::to_writer(&mut *body, &item).expect("a vector takes any value");
        if position % ROWS_PER_TURN == ROWS_PER_TURN - 1 {
            tokio::task::yield_now().await;
        }
    }
    body.push(b']');
}

fn filtered(request: &Request, rows: &[&dyn Row]) -> Result<Vec<usize>, Problem> {
    let all = 0..rows.len();
    let Some(wanted) = request.query("name").filter(|name| !name.is_empty()) else {
        return Ok(all.collect());
    };
    if request.flag("use_regex")? {
        // Matching costs time in proportion to the compiled size, for every name.
        let regex = RegexBuilder::new(wanted).case_insensitive(true).size_limit(MAX_REGEX_BYTES).build();
        let regex = regex.map_err(|error| {
            Problem::bad_request(format!("invalid regular expression '{wanted}': {error}"))
        })?;
        return Ok(all.filter(|&index| regex.is_match(rows[index].name())).collect());
    }
    let wanted = wanted.to_lowercase();
    Ok(all.filter(|&index| rows[index].name().to_lowercase().contains(&wanted)).collect())
}

/// What is missing comes first, then flags, numbers and texts.
fn compare(left: &Value, right: &Value) -> Ordering {
    fn key(value: &Value) -> (Option<&str>, Option<f64>, Option<bool>) {
        (value.as_str(), value.as_f64(), value.as_bool())
    }
    key(left).partial_cmp(&key(right)).expect("JSON has no NaN")
}

pub fn dig<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(object, |value, key| &value[key])
}

fn with_columns(object: Value, columns: Option<&str>) -> Value {
    let Some(columns) = columns.filter(|columns| !columns.is_empty()) else { return object };
    let mut picked = Value::Object(Default::default());
    for path in columns.split(',') {
        if let Some(value) = path.split('.').try_fold(&object, |value, key| value.get(key)) {
            *path.split('.').fold(&mut picked, |place, key| &mut place[key]) = value.clone();
        }
    }
    picked
}
