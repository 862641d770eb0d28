use std::cmp::Ordering;
use std::sync::Arc;

use imbl::OrdSet;
use leveret_amqp::FieldTable;
use serde::{Deserialize, Serialize};

use crate::exchange::check_not_default;
use crate::refusal::MAX_NAME_BYTES;
use crate::terms::{check_table, normalized};
use crate::{Cause, Destination, Exchange, Name, Object, Refusal};

/// A binding has no identity but its whole description.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub vhost: Name,
    pub source: Name,
    pub destination: Destination,
    pub routing_key: Vec<u8>,
    pub arguments: FieldTable,
}

impl Binding {
    pub(crate) fn source_object(&self) -> Object<'_> {
        Object::exchange(&self.vhost, &self.source)
    }

    pub(crate) fn destination_object(&self) -> Object<'_> {
        match &self.destination {
            Destination::Queue(name) => Object::queue(&self.vhost, name),
            Destination::Exchange(name) => Object::exchange(&self.vhost, name),
        }
    }

    /// The form that is stored, in which the order of arguments and the width of integers do not count.
    pub(crate) fn canonical(&self) -> Result<Arc<Self>, Refusal> {
        check_not_default(&self.source)?;
        if let Destination::Exchange(name) = &self.destination {
            check_not_default(name)?;
        }
        if self.routing_key.len() > MAX_NAME_BYTES {
            let (source, bytes) = (self.source_object(), self.routing_key.len());
            let text = format!("a routing key for {source} has {bytes} bytes; the limit is {MAX_NAME_BYTES}");
            return Err(Refusal::new(Cause::Invalid, text));
        }
        check_table(self.source_object(), &self.arguments)?;
        Ok(Arc::new(Self { arguments: normalized(&self.arguments), ..self.clone() }))
    }

    /// Checks that both ends exist, and that the source can take these arguments.
    pub(crate) fn check_ends(
        &self,
        source: Option<&Arc<Exchange>>,
        has_destination: bool,
    ) -> Result<(), Refusal> {
        let source = source.ok_or_else(|| self.source_object().not_found())?;
        if !has_destination {
            return Err(self.destination_object().not_found());
        }
        source
            .routing_kind()
            .check_binding(&self.destination, &self.routing_key, &self.arguments)
            .map_err(|why| Refusal::new(Cause::Invalid, why))
    }
}

impl Ord for Binding {
    fn cmp(&self, other: &Self) -> Ordering {
        let Self { vhost, source, destination, routing_key, arguments } = self;
        (source, destination, routing_key, vhost)
            .cmp(&(&other.source, &other.destination, &other.routing_key, &other.vhost))
            .then_with(|| arguments.to_bytes().cmp(&other.arguments.to_bytes()))
    }
}

impl PartialOrd for Binding {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One vhost's bindings, found from either end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings {
    by_source: OrdSet<Arc<Binding>>,
    by_destination: OrdSet<ByDestination>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ByDestination(Arc<Binding>);

impl Ord for ByDestination {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.destination.cmp(&other.0.destination).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for ByDestination {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Bindings {
    pub fn insert(&mut self, binding: &Arc<Binding>) {
        self.by_source.insert(binding.clone());
        self.by_destination.insert(ByDestination(binding.clone()));
    }

    pub fn remove(&mut self, binding: &Arc<Binding>) {
        self.by_source.remove(binding);
        self.by_destination.remove(&ByDestination(binding.clone()));
    }

    pub fn contains(&self, binding: &Arc<Binding>) -> bool {
        self.by_source.contains(binding)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.by_source.iter()
    }

    pub fn starting_at<'a>(&'a self, source: &Name) -> impl Iterator<Item = &'a Arc<Binding>> + use<'a> {
        let source = source.clone();
        let least = least(source.clone(), Destination::Queue(Name::default()));
        self.by_source.range(least..).take_while(move |binding| binding.source == source)
    }

    pub fn ending_at(&self, destination: Destination) -> impl Iterator<Item = &Arc<Binding>> {
        let least = ByDestination(least(Name::default(), destination.clone()));
        let later = self.by_destination.range(least..).map(|entry| &entry.0);
        later.take_while(move |binding| binding.destination == destination)
    }
}

/// Sorts before every real binding with these ends.
fn least(source: Name, destination: Destination) -> Arc<Binding> {
    let (routing_key, arguments) = Default::default();
    Arc::new(Binding { vhost: Name::default(), source, destination, routing_key, arguments })
}
